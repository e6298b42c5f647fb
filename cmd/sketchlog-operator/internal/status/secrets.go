package status

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"sketchlog.io/operator/cmd/sketchlog-operator/internal/podexec"
)

// The makers' server takes a secret as it is, and is Ready even if no header can carry it. The
// operator reads no Secrets, so only a look inside a pod can tell.
const secretsScript = `
import os, re
for variable, field in (("SKETCHLOG_AUTH_TOKEN", "auth.tokenSecretRef"), ("SKETCHLOG_CLUSTER_SECRET", "mesh.secretRef")):
    secret = os.environ.get(variable, "")
    if secret != secret.strip() or not re.fullmatch(r"[\t -~\xa0-\xff]*", secret):
        print(field)
`

// warnOfUnusableSecrets asks one server. It says nothing if that cannot be asked.
func warnOfUnusableSecrets(ctx context.Context, config *rest.Config, cluster *Cluster) {
	i := slices.IndexFunc(cluster.Pods, func(pod Pod) bool { return pod.withSecrets != nil })
	if i < 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var fields strings.Builder
	if podexec.Python(ctx, config, cluster.Pods[i].withSecrets, secretsScript, strings.NewReader(""), &fields) != nil {
		return
	}
	for field := range strings.FieldsSeq(fields.String()) {
		cluster.Warnings = append(cluster.Warnings, "spec."+field+": its value ends in a newline, or has another character that no request can carry, "+
			"so the servers refuse every request that needs it; make the Secret again without that character, and restart the servers")
	}
}
