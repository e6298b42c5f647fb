package crds

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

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

func decode(object map[string]any, fillDefaults bool) (*SketchLogCluster, []problem) {
	c := checker{fillDefaults: fillDefaults}
	checked, _ := c.check("", object, clusterSchema()).(map[string]any)
	delete(checked, "status")

	cluster := &SketchLogCluster{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(checked, cluster); err != nil {
		c.fail("metadata", "%v", err) // timestamps are all that the schema lets through unparsed
		return nil, c.problems
	}
	cluster.APIVersion, cluster.Kind = APIVersion, Kind
	c.rules(cluster)
	return cluster, c.problems
}
