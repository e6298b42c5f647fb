// Package syncer reconciles one cluster. reconcile.go has the steps in order, and syncer.go retries them.
//
// What is applied differs from what package render makes in two passing states: a Service stays closed
// until no server without a token is left, and an upgrade adds what its step needs.
//
// # What is in force
//
// status.accepted.spec records the last accepted spec, as JSON in a string, which a merge patch replaces
// whole. It is in the status because that outlasts the children, and needs no further right. It is written
// before the first child of an edit: otherwise a crash in between would let the next held edit undo this one.
//
// A cluster has no record if it was restored without its status, or if its spec is over 512 KiB. If its
// children carry the hashes of its spec, that spec is in force. If not, the spec is an edit that is judged
// against the Deployments, and nothing is repaired while it is held back.
//
// If a change of the store comes from an upgrade of the operator, or undoes a hand edit, only the store is
// held back. Any other edit is held back whole.
//
// # What tells a loss from a new cluster
//
//   - status.claim is set once the claim is bound. It keeps the operator from making another unasked.
//   - status.storageUsed is set once the cluster has served from its storage, and copied to the ConfigMap,
//     which a tool such as Velero restores. It becomes SKETCHLOG_EXPECTS_DATA, with which no pod starts on blank storage.
//   - The annotation sketchlog.io/awaits-restore marks a claim that replaces a lost one. It keeps backup.url
//     from changing until the claim is filled.
//   - A key in store.lock keeps the store from making a second file on one volume.
//
// # How it stays cheap
//
//   - Drift without values. Each child carries a hash of its rendering. Whoever changes one of our fields takes
//     it out of our managedFields entry. So a child is in sync if the hash matches and that entry owns every
//     rendered field, and a webhook that rewrites our apply does not look like drift.
//   - No reads before a creation. A new child is applied with a stale resourceVersion, which the API server
//     ignores for a missing object, and answers with a conflict for any other. That is undocumented; a test holds it.
//   - No repairs of the deleted. Before any write but a new cluster's first, the cluster is read again or its
//     record is written, because its children's deletion can reach us before its own.
//   - A small cache. Each object is summarised as it arrives. A cluster is not rendered again until one of its
//     objects or pods changes, or a timer runs out.
//   - The cache counts only while its watches run, and have come as far as what we last read or wrote. A watch
//     that ends early is followed by a list, because etcd may have been restored.
//   - An optional kind is watched only once a cluster wants it. The ConfigMap and the Service list a cluster's
//     optional children, for pruning.
//   - A sweep starts with the clusters whose status is not about their spec. A reconcile that takes over 250 ms
//     stops counting against the workers, except for its own namespace.
package syncer
