package render

import (
	"regexp"
	"strconv"
)

// ExpectsDataVariable keeps a cluster from starting empty. The operator puts it in the ConfigMap once the claim or database has been used.
const ExpectsDataVariable = "SKETCHLOG_EXPECTS_DATA"

var claimName = regexp.MustCompile(`^data-(.+)-sketchlog-(0|[1-9][0-9]{0,8})$`)

// ClaimName returns the name of the PersistentVolumeClaim that has a cluster's streams.
func ClaimName(cluster string) string { return claim.Name(cluster) }

// ParseClaimName returns the cluster to which a claim of this name belongs, whatever its labels.
// The store's has the ordinal 0. Only an earlier release's can have another.
func ParseClaimName(name string) (cluster string, ordinal int32, ok bool) {
	match := claimName.FindStringSubmatch(name)
	if match == nil {
		return "", 0, false
	}
	number, _ := strconv.ParseInt(match[2], 10, 32) // nine digits fit
	return match[1], int32(number), true
}
