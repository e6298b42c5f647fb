package crds

import (
	_ "embed"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"sketchlog.io/operator/crds/internal/schema"
)

//go:embed crd.yaml
var crdYAML []byte

var clusterSchema = sync.OnceValue(func() *schema.Schema { return schema.FromCRD(crdYAML) })

// Decode turns an object, as the dynamic client gives it, into a valid cluster with its defaults
// filled in. The status is left empty. The error names every faulty field, one a line.
func Decode(object map[string]any) (*SketchLogCluster, error) {
	cluster, problems := decode(object, true)
	if len(problems) == 0 {
		return cluster, nil
	}
	errs := make([]error, len(problems))
	for i, problem := range problems {
		errs[i] = problem
	}
	return nil, errors.Join(errs...)
}

// Complete returns a valid copy of the cluster with its defaults filled in, or [Decode]'s error.
func (c *SketchLogCluster) Complete() (*SketchLogCluster, error) {
	// JSON, because a PodTemplate built in Go may hold any types.
	data, err := json.Marshal(c)
	if err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	var object map[string]any
	if err := json.Unmarshal(data, &object); err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	return Decode(object)
}

func decode(object map[string]any, fillDefaults bool) (*SketchLogCluster, schema.Problems) {
	checked, problems := clusterSchema().Check(object, fillDefaults)
	delete(checked, "status")

	cluster := &SketchLogCluster{}
	v := validator{problems}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(checked, cluster); err != nil {
		v.Add("metadata", "%v", err) // the schema has checked everything but the timestamps
		return nil, v.Problems
	}
	cluster.APIVersion = APIVersion
	cluster.Kind = Kind
	v.cluster(cluster)
	return cluster, v.Problems
}
