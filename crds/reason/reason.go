// Package reason is the one table of the reasons that a status can give. The phase of each, the cure
// that the status command prints and the table in docs/status.md all come from here.
package reason

import "sketchlog.io/operator/crds"

// Row explains one reason. Its texts are Markdown.
type Row struct {
	Name        string
	Phase       crds.Phase
	Cause, Cure string
}

// Table has every reason, in the order of this file.
var Table []Row

// Explain returns the zero Row for a name that is no reason.
func Explain(name string) Row {
	for _, row := range Table {
		if row.Name == name {
			return row
		}
	}
	return Row{}
}

func add(phase crds.Phase, name, cause, cure string) string {
	Table = append(Table, Row{Name: name, Phase: phase, Cause: cause, Cure: cure})
	return name
}

// The reasons.
var (
	Available = add(crds.PhaseReady, "Available",
		"All pods are ready. The message says if a LoadBalancer has no address yet.",
		"")
	RollingOut = add(crds.PhasePending, "RollingOut",
		"Pods are starting or stopping. The message names one.",
		"Wait. If it lasts, `kubectl describe pod`.")
	RolloutPaused = add(crds.PhasePending, "RolloutPaused",
		"Someone ran `kubectl rollout pause`.",
		"Run `kubectl rollout resume` on the Deployment.")
	PodTerminating = add(crds.PhasePending, "PodTerminating",
		"The store's old pod is still there after its grace period, so the next cannot start.",
		"Look at its finalizers and its node.")
	PodNotReady = add(crds.PhasePending, "PodNotReady",
		"A probe fails, or a volume or the network cannot be set up.",
		"See the message. A server answers 503 until it has first reached the store or the database.")
	Unschedulable = add(crds.PhasePending, "Unschedulable",
		"No node fits the pod.",
		"Lower `resources`, loosen the scheduling rules, or add a node.")
	ClaimUnbound = add(crds.PhasePending, "ClaimUnbound",
		"The claim has no volume.",
		"Check the storage class. A claim keeps its class: to change it, delete the unbound claim and the store's pod. With no class at all, set `storage.ephemeral`.")
	Paused = add(crds.PhasePending, "Paused",
		"`paused` is holding changes back.",
		"Unset `paused`.")
	WouldLoseData = add(crds.PhasePending, "WouldLoseData",
		"[`keepData`](data.md#keepdata) is holding a change back.",
		"Change the spec back, or set `keepData` to false.")
	Upgrading = add(crds.PhasePending, "Upgrading",
		"The cluster is taking [the present shape](changelog.md#the-upgrade). The message has the step.",
		"Wait. If it lasts, look at the pod that the message names.")
	EarlierRelease = add(crds.PhasePending, "EarlierRelease",
		"The [upgrade from an earlier release](changelog.md#the-upgrade) needs something, and the cluster is left untouched. If a pod finds a claim missing, damaged or rolled back, the phase is Error.",
		"Do what the message says.")
	WaitingForDeletion = add(crds.PhasePending, "WaitingForDeletion",
		"A child is being deleted and cannot be made again yet, or an old pod has yet to go.",
		"Wait, or look at its finalizers.")
	Restoring = add(crds.PhasePending, "Restoring",
		"Velero is still filling the store's volume.",
		"Wait. If Velero's restore has failed, delete the cluster with its pods and claim, and restore again.")
	BackupStarting = add(crds.PhasePending, "BackupStarting",
		"The store has started, and its copy in [the bucket](data.md#backups-in-a-bucket) is being uploaded and proven. The cluster serves meanwhile.",
		"Wait. It takes longer the larger the store is.")
	ClaimTerminating = add(crds.PhasePending, "ClaimTerminating",
		"Someone has deleted the claim. It goes, with its streams, as soon as the store stops.",
		"With `backup`, delete the store's pod once it is ready. Otherwise keep that pod running, take a backup, and follow the runbook for a lost claim.")
	MissingAPI = add(crds.PhasePending, "MissingAPI",
		"The servers run, but a child such as a ServiceMonitor cannot be made: its CRD, or the operator's right to it, is missing.",
		"Install the CRD or grant the right that the message names, or take the field out of the spec.")
	FieldConflict = add(crds.PhasePending, "FieldConflict",
		"Another writer keeps undoing our fields.",
		"Stop the writer that the message names. Aim an HPA at the SketchLogCluster.")
	ImagePullFailed = add(crds.PhaseError, "ImagePullFailed",
		"The image cannot be pulled.",
		"Mend `image`, or add `imagePullSecrets` in `podTemplate`.")
	CrashLoop = add(crds.PhaseError, "CrashLoop",
		"A container keeps exiting.",
		"Read its log. For `OOMKilled`, raise the memory limit: in `resources` for a server, and in `storage.resources` for the store.")
	CannotSave = add(crds.PhaseError, "CannotSave",
		"The volume is full, read-only or failing. Writes are refused.",
		"If it is full, delete streams or raise `storage.volume.size`. Otherwise look at the volume and its node. The store recovers by itself.")
	DatabaseDamaged = add(crds.PhaseError, "DatabaseDamaged",
		"The store's file is damaged or deleted, so the store has stopped.",
		"To try a repair, copy all the files on the claim first. Then follow the runbook for a lost claim.")
	ClaimLost = add(crds.PhaseError, "ClaimLost",
		"The claim is gone or blank, and no bucket has a copy.",
		"Create a claim of that name from your volume or a snapshot. Or set `keepData` to false until the cluster is Ready, which starts it with no streams.")
	StoreUnreachable = add(crds.PhaseError, "StoreUnreachable",
		"The store is up, but a server keeps failing to reach it.",
		"Look at the store's pod. If that is ready, check DNS and network policies.")
	DatabaseUnreachable = add(crds.PhaseError, "DatabaseUnreachable",
		"The servers cannot reach [the database](grow.md#postgresql), or get no commit through.",
		"Read a server's log. Look at the database, its standbys, DNS and network policies.")
	DatabaseLoginRefused = add(crds.PhaseError, "DatabaseLoginRefused",
		"The database refuses the user or the password.",
		"Mend the URI in the Secret. The servers take it without a restart.")
	DatabaseReadOnly = add(crds.PhaseError, "DatabaseReadOnly",
		"The database is read-only, or a standby.",
		"Make it writable, or give the URI the primary's address.")
	DatabaseFull = add(crds.PhaseError, "DatabaseFull",
		"The database's disk is full. Writes are refused.",
		"Give the database more room, or delete streams.")
	DatabaseTaken = add(crds.PhaseError, "DatabaseTaken",
		"The database [belongs to another cluster](grow.md#postgresql).",
		"Give this cluster a database or schema of its own.")
	DatabaseEmpty = add(crds.PhaseError, "DatabaseEmpty",
		"The database lacks the cluster's tables, though it has had streams.",
		"Restore the database, or mend the URI. Or set `keepData` to false until the cluster is Ready, which starts it with no streams.")
	DatabaseUnusable = add(crds.PhaseError, "DatabaseUnusable",
		"The URI, the user's rights, the certificate or a setting of the database will not do.",
		"Mend what the message names. A server's log has the details.")
	UnsupportedImage = add(crds.PhaseError, "UnsupportedImage",
		"The image lacks what the launcher needs, or its variables or file do not fit.",
		"See the message. Use an image of SketchLog 1.2.4 or 1.2.5.")
	TokenInvalid = add(crds.PhaseError, "TokenInvalid",
		"No HTTP header can carry the token, or a variable gives one that the spec does not name.",
		"Mend the Secret as the message says. The pod takes it at its next start.")
	TokenEmpty = add(crds.PhaseError, "TokenEmpty",
		"The token is empty.",
		"Put a token in the Secret. The pod takes it at its next start.")
	BackupStale = add(crds.PhaseError, "BackupStale",
		"Changes are not reaching [the bucket](data.md#backups-in-a-bucket), or cannot be read back from it. The cluster keeps serving.",
		"Read the log of the store's container `backup`, and follow the runbook for a stale backup. Do not restart a store whose claim is `Terminating`.")
	BackupUnreachable = add(crds.PhaseError, "BackupUnreachable",
		"The claim is empty, and the bucket does not answer or refuses the credentials.",
		"Mend the bucket, `backup` or its Secret. The store's pod tries again within five minutes, or at once if you delete it.")
	BackupDamaged = add(crds.PhaseError, "BackupDamaged",
		"The copy does not restore. A store that has its claim keeps serving, and makes the copy anew.",
		"If that does not end it, give `backup.url` a new prefix. With an empty claim, "+
			"make a cluster with another name, whose `restoreFrom` names this one and a time before the damage.")
	BackupMissing = add(crds.PhaseError, "BackupMissing",
		"`restoreFrom` names a cluster that has no copy, or none that old.",
		"Mend `restoreFrom`.")
	BackupConflict = add(crds.PhaseError, "BackupConflict",
		"The copy has changes that did not come from this claim. The claim may be old, or another cluster may write there.",
		"To keep the claim, change `backup.url`. To give up its streams and take the copy, delete the claim and then the store's pod.")
	SecretMissing = add(crds.PhaseError, "SecretMissing",
		"A Secret, or its key, does not exist.",
		"Create the Secret or key that the message names.")
	ContainerFailed = add(crds.PhaseError, "ContainerFailed",
		"The kubelet cannot start a container, such as one that would run as root or lacks a ConfigMap.",
		"See the message; set `runAsUser` in `podTemplate` for a root image.")
	PodsRefused = add(crds.PhaseError, "PodsRefused",
		"Quota, admission or a missing service account stops pods being made.",
		"Mend the quota, policy or service account that the message names.")
	RolloutTimedOut = add(crds.PhaseError, "RolloutTimedOut",
		"A Deployment made no progress for ten minutes.",
		"Look at the new pod with `kubectl describe pod`.")
	InvalidSpec = add(crds.PhaseError, "InvalidSpec",
		"A fault that the CRD cannot catch. Nothing was changed.",
		"Mend the field that the message names.")
	NameTaken = add(crds.PhaseError, "NameTaken",
		"Someone else's object has a child's name. Nothing was changed.",
		"Remove that object, or rename the cluster.")
	Refused = add(crds.PhaseError, "Refused",
		"The API server refused a request: validation, admission, quota or a missing right. Or another cluster has the host.",
		"Mend the field, policy, quota or right that the message names.")
	APIError = add(crds.PhaseError, "APIError",
		"Requests keep failing, such as through a broken webhook.",
		"Look at the API server and its webhooks.")
	InternalError = add(crds.PhaseError, "InternalError",
		"The operator or the launcher met a fault of its own.",
		"Report it, with the stack from the log.")
)
