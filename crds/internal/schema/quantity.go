package schema

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

// quantityPattern is crd.yaml's. It bounds the exponent, which ParseQuantity would follow for minutes.
var quantityPattern = regexp.MustCompile(`^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$`)

// parseQuantity returns the one spelling that we use for an amount, so that writing 128Mi as
// 134217728 changes no manifest and restarts no pod.
func parseQuantity(value any) (string, error) {
	text := fmt.Sprint(value)
	if len(text) > 64 || !quantityPattern.MatchString(text) {
		text = ""
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return "", fmt.Errorf("must be a quantity such as 500m, 2 or 128Mi, not %s", Describe(value))
	}
	if quantity.Cmp(resource.MustParse("4Ei")) > 0 {
		return "", fmt.Errorf("must be at most 4Ei, not %s", Describe(value))
	}

	quantity.RoundUp(resource.Milli) // as the API server does
	decimal := resource.NewDecimalQuantity(*quantity.AsDec(), resource.DecimalSI).String()
	binary := resource.NewDecimalQuantity(*quantity.AsDec(), resource.BinarySI).String()
	if quantity.CmpInt64(1<<20) >= 0 && len(binary) < len(decimal) {
		return binary, nil
	}
	return decimal, nil
}
