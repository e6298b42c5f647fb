package render

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sketchlog.io/operator/crds"
)

// A bucket's name may have dots, so these match only what is plainly the host of an S3 service.
var (
	serviceHost = regexp.MustCompile(`^(s3[.-].*\.[a-z]+|minio\..+|.+\.(svc|local|r2\.cloudflarestorage\.com)|storage\.googleapis\.com)$|` +
		`^[a-z0-9-]+\.(digitaloceanspaces|linodeobjects|your-objectstorage)\.com$`)
	zone = regexp.MustCompile(`^([a-z]{2}-[a-z]+-[0-9])[a-z]$`)
)

func backupWarnings(spec crds.Spec, all []rendered) []string {
	if spec.Backup == nil {
		return nil
	}
	found := addressWarnings(*spec.Backup)
	if !mayHaveCredentials(PodTemplate(withRole(all, RoleStore).object).Spec) {
		found = append(found, "spec.backup: it has no secretName, and the store has no service account of its own, "+
			"so it may have no credentials for the bucket")
	}
	retention := spec.Backup.RetentionTime()
	if retention < time.Hour {
		found = append(found, fmt.Sprintf("spec.backup.retention: in %s the m is for minutes; for as many months, write %.0fd",
			spec.Backup.Retention, 30*retention.Minutes()))
	}
	if spec.RestoreFrom != nil {
		found = append(found, "spec.restoreFrom: take it out once the cluster is Ready, which restarts no pod; "+
			"otherwise a cluster that is made anew from this spec could be filled from there, and not from its own newer copy")
	}
	return found
}

func mayHaveCredentials(store corev1.PodSpec) bool {
	backup := find(store.InitContainers, func(c corev1.Container) bool { return c.Name == BackupContainer })
	hasSecret := slices.ContainsFunc(backup.EnvFrom, func(source corev1.EnvFromSource) bool { return source.SecretRef != nil })
	hasVariable := slices.ContainsFunc(backup.Env, func(v corev1.EnvVar) bool {
		return strings.HasSuffix(v.Name, "_ACCESS_KEY") || strings.HasPrefix(v.Name, "AWS_") && strings.HasSuffix(v.Name, "_FILE")
	})
	return hasSecret || hasVariable || store.ServiceAccountName != "default"
}

// addressWarnings is about a host in the place of the bucket, and the other way round.
func addressWarnings(backup crds.Backup) (found []string) {
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(backup.URL, "s3://"), "/")
	advise := func(problem, path, host string) {
		found = append(found, fmt.Sprintf("%s; write url: s3://%s and endpoint: %s", problem, strings.TrimSuffix(path, "/"), host))
	}
	name, host := splitHost(bucket)
	switch {
	case host == "":
	case name != "":
		advise("spec.backup.url: it has a host after the bucket's name", name+"/"+prefix, "https://"+host)
	case prefix == "":
		advise("spec.backup.url: it names a host as the bucket", "BUCKET", "https://"+host)
	default:
		advise("spec.backup.url: it names a host as the bucket", prefix, "https://"+host)
	}

	const twice = "spec.backup.endpoint: it has the bucket's name, which is added to it again"
	endpoint, err := url.Parse(backup.Endpoint)
	if err == nil {
		name, _ = splitHost(endpoint.Hostname())
	}
	switch {
	case err != nil:
	case name == bucket:
		advise(twice, bucket+"/"+prefix, endpoint.Scheme+"://"+strings.TrimPrefix(endpoint.Host, name+"."))
	case strings.Trim(endpoint.Path, "/") == bucket:
		advise(twice, bucket+"/"+prefix, endpoint.Scheme+"://"+endpoint.Host)
	}
	match := zone.FindStringSubmatch(backup.Region)
	if match != nil {
		found = append(found, fmt.Sprintf("spec.backup.region: %s is a zone; its region is %s", backup.Region, match[1]))
	}
	return found
}

// splitHost finds a service's host, and the bucket's name if that comes before it. Both are empty if there is no such host.
func splitHost(text string) (bucket, host string) {
	name, rest, _ := strings.Cut(text, ".")
	isInKubernetes := strings.HasSuffix(text, ".svc") || strings.HasSuffix(text, ".local")
	switch {
	case serviceHost.MatchString(rest) && !isInKubernetes:
		return name, rest
	case serviceHost.MatchString(text), net.ParseIP(text) != nil:
		return "", text
	}
	return "", ""
}
