package render

import (
	"strings"
	"testing"
)

const withBackup = `backup: {url: "s3://b", secretName: keys}, `

func expectWarning(t *testing.T, spec, want string) {
	t.Helper()
	warnings := mustRender(t, "{"+spec+"}").Warnings
	if len(warnings) > 1 || (want == "") != (len(warnings) == 0) || !strings.HasSuffix(strings.Join(warnings, ""), want) {
		t.Errorf("%s: want %q, have %q", spec, want, warnings)
	}
}

func TestABucketAsPeopleTypeIt(t *testing.T) {
	for fields, want := range map[string]string{
		`url: "s3://s3.fr-par.scw.cloud/copies"`:                              "url: s3://copies and endpoint: https://s3.fr-par.scw.cloud",
		`url: "s3://s3.amazonaws.com/copies/prod/"`:                           "url: s3://copies/prod and endpoint: https://s3.amazonaws.com",
		`url: "s3://s3-eu-west-1.amazonaws.com"`:                              "url: s3://BUCKET and endpoint: https://s3-eu-west-1.amazonaws.com",
		`url: "s3://copies.s3.us-west-004.backblazeb2.com/prod"`:              "url: s3://copies/prod and endpoint: https://s3.us-west-004.backblazeb2.com",
		`url: "s3://copies.nyc3.digitaloceanspaces.com"`:                      "url: s3://copies and endpoint: https://nyc3.digitaloceanspaces.com",
		`url: "s3://0a1b.r2.cloudflarestorage.com/copies"`:                    "url: s3://copies and endpoint: https://0a1b.r2.cloudflarestorage.com",
		`url: "s3://minio.minio.svc.cluster.local/copies"`:                    "url: s3://copies and endpoint: https://minio.minio.svc.cluster.local",
		`url: "s3://10.0.0.5/copies"`:                                         "url: s3://copies and endpoint: https://10.0.0.5",
		`url: "s3://copies", endpoint: "https://copies.s3.fr-par.scw.cloud"`:  "url: s3://copies and endpoint: https://s3.fr-par.scw.cloud",
		`url: "s3://copies/a", endpoint: "http://minio.example.com:9/copies"`: "url: s3://copies/a and endpoint: http://minio.example.com:9",
		`url: "s3://copies", region: eu-west-1a`:                              "its region is eu-west-1",
		`url: "s3://copies", retention: 3m`:                                   "write 90d",
		`url: "s3://backups.example.com/a", retention: 30d`:                   "",
		`url: "s3://s3-copies", region: us-west-004, retention: 90m`:          "",
		`url: "s3://minio", endpoint: "http://minio.minio.svc:9000"`:          "",
	} {
		expectWarning(t, "backup: {secretName: keys, "+fields+"}", want)
	}
	expectError(t, `{backup: {url: "s3://minio:9000/copies"}}`, "a host goes in endpoint")
	expectError(t, `{backup: {url: "s3://b", retention: 2w}}`, "such as 30d")
}

func TestRetentionInSeconds(t *testing.T) {
	for retention, want := range map[string]string{"30d": "2592000", "1d12h": "129600", "1h30m0s": "5400", "2d0s": "172800"} {
		const path = `..initContainers[2].env[?(@.name=="SKETCHLOG_BACKUP_RETENTION_SECONDS")].value`
		expectField(t, `{backup: {url: "s3://b", retention: `+retention+"}}", storeID, path, want)
	}
}

func TestBothOfTheBucketsContainersGetWhatOneIsGivenAndKeepOurs(t *testing.T) {
	const given = `podTemplate: {spec: {volumes: [{name: file}], initContainers: [
		{name: restore, envFrom: [{secretRef: {name: more}}], env: [{name: OWN, value: restore}]},
		{name: backup, volumeMounts: [{name: file, mountPath: /file}],
		 env: [{name: OWN, value: backup}, {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]}}`
	for path, want := range map[string]string{
		`.envFrom[*].*.name`:                         "more keys a-config more keys a-config",
		`.env[?(@.name=="OWN")].value`:               "restore backup",
		`.env[*].valueFrom.secretKeyRef.name`:        "s s",
		`.volumeMounts[?(@.name=="file")].mountPath`: "/file /file",
	} {
		expectField(t, "{"+withBackup+given+"}", storeID, "..initContainers[*]"+path, want)
	}
	expectField(t, "{"+withBackup+"podTemplate: {spec: {initContainers: [{name: restore, envFrom: null}]}}}", storeID,
		"..initContainers[1].envFrom[*].*.name", "keys a-config")
	expectWarning(t, `backup: {url: "s3://b"}, `+strings.Replace(given, "envFrom: [{secretRef: {name: more}}], ", "", 1), "")
}

func TestAPatchCanPutAnInitContainerBeforeTheRestore(t *testing.T) {
	const list = "initContainers: [{name: a, image: i}, {name: b, image: i}, {name: restore}, {name: c, image: i}]"
	const patch = "{kind: Deployment, name: a-store, patch: {spec: {template: {spec: {" + list + "}}}}}"
	const another = "{kind: Deployment, name: a-store, patch: {spec: {template: {spec: {initContainers: [{name: b, args: [x]}]}}}}}"
	expectField(t, "{"+withBackup+"patches: ["+patch+", "+another+"]}", storeID, "..initContainers[*].name", "litestream a b restore backup c")
}

func TestNothingForTheBucketsContainersIsDroppedInSilence(t *testing.T) {
	for containers, want := range map[string]string{
		"{name: restore, securityContext: {runAsUser: 1337}}":             "it gets that of the container store",
		"{name: backup, image: mine}":                                     "it gets that of the container store",
		"{name: backup, securityContext: {readOnlyRootFilesystem: true}}": "",
		"{name: mine, image: i}, {name: restore}":                         "list both in a patch on the Deployment a-store",
	} {
		expectWarning(t, withBackup+"podTemplate: {spec: {initContainers: ["+containers+"]}}", want)
	}
	expectError(t, "{"+withBackup+"podTemplate: {spec: {containers: [{name: backup, env: [{name: A}]}]}}}", "is in initContainers")
}
