package schema

import (
	"os"
	"testing"
)

func TestTheQuantityPatternIsTheCRDs(t *testing.T) {
	text, err := os.ReadFile("../../crd.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := FromCRD(text).Properties["spec"].Properties["resources"].Properties["limits"].Values.Pattern
	if quantityPattern.String() != want.String() {
		t.Errorf("crd.yaml has %s", want)
	}
}
