package crds

import "k8s.io/apimachinery/pkg/api/resource"

// Storage says where the streams are kept. At most one of Volume, Database and Ephemeral is set.
type Storage struct {
	Volume    *Volume   `json:"volume,omitempty"`
	Database  *Database `json:"database,omitempty"`
	Ephemeral bool      `json:"ephemeral,omitempty"`
	Resources Resources `json:"resources,omitzero"`
	// Durable is accepted so that older files still apply, and has no effect.
	Durable bool `json:"durable,omitempty"`
}

// Volume is the store's claim.
type Volume struct {
	Size             *resource.Quantity `json:"size,omitempty"`
	StorageClassName *string            `json:"storageClassName,omitempty"`
}

// Database is PostgreSQL in place of the store.
type Database struct {
	URISecretRef SecretRef  `json:"uriSecretRef"`
	CASecretRef  *SecretRef `json:"caSecretRef,omitempty"`
}

// StorageKind is the field of [Storage] that is in force.
type StorageKind string

// The kinds of storage.
const (
	StorageVolume    StorageKind = "volume"
	StorageEphemeral StorageKind = "ephemeral"
	StorageDatabase  StorageKind = "database"
)

// StorageKind returns where the streams are kept, which is on a volume unless the spec says otherwise.
func (s Spec) StorageKind() StorageKind {
	switch {
	case s.Storage != nil && s.Storage.Ephemeral:
		return StorageEphemeral
	case s.Storage != nil && s.Storage.Database != nil:
		return StorageDatabase
	}
	return StorageVolume
}

// Volume returns the claim that [StorageVolume] asks for. Its size is always set.
func (s Spec) Volume() Volume {
	var volume Volume
	if s.Storage != nil && s.Storage.Volume != nil {
		volume = *s.Storage.Volume
	}
	if volume.Size == nil {
		size := clusterSchema().Properties["spec"].Properties["storage"].Properties["volume"].Properties["size"]
		volume.Size = new(resource.MustParse(size.Default.(string)))
	}
	return volume
}
