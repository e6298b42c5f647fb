package kube

import (
	"context"
	"fmt"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
)

// Apply is a forced server-side apply.
func (c *Client) Apply(ctx context.Context, ref Ref, desired *object, dryRun bool) (*object, error) {
	data, err := applyBody(desired)
	if err != nil {
		return nil, err
	}
	return writeRequest(ctx, c, ref, func(ctx context.Context, r dynamic.ResourceInterface) (*object, error) {
		return r.Patch(ctx, ref.Name, types.ApplyPatchType, data, applyOptions(dryRun), ref.Subresource...)
	})
}

func applyOptions(dryRun bool) metav1.PatchOptions {
	// An apply refuses unknown fields regardless. Validation would only parse the body a second
	// time, to look for repeated keys, which a map cannot have.
	return metav1.PatchOptions{FieldManager: FieldManager, Force: new(true), DryRun: dryRunOption(dryRun), FieldValidation: metav1.FieldValidationIgnore}
}

// applyBody returns JSON with extra escapes. The server reads an apply as YAML, which refuses or
// alters some characters that JSON leaves bare.
func applyBody(desired *object) ([]byte, error) {
	data, err := json.Marshal(desired.Object)
	if err != nil {
		return nil, err
	}
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r >= 0x7f && r <= 0xffff {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped, nil
}
