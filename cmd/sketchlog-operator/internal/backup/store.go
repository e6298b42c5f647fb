package backup

import "fmt"

// store answers the requests of this file. It is a launcher.Client.
type store interface {
	Ask(request, answer any) error
}

type exportRequest struct {
	Operation string `json:"operation"`
	After     string `json:"after"`
}

// page is some of the store's streams.
type page struct {
	Streams []stream
	Damaged []damagedStream
	// Next is the following page's cursor, or empty after the last.
	Next string
}

type damagedStream struct {
	stream
	Cause string
}

func export(from store, after string) (page, error) {
	var answer page
	err := from.Ask(exportRequest{Operation: "export", After: after}, &answer)
	return answer, err
}

// batchSize is the most streams that one offer may have.
const batchSize = 100

// offer shows a backup's streams to the store. The operation compare only looks, and restore also
// adds those of which the store holds nothing or other events.
type offer struct {
	Operation string `json:"operation"`
	// Backup is the origin that stands for the file.
	Backup string `json:"backup"`
	// OwnUntil is when the backup was taken, in Unix seconds, if it is of a cluster with this one's name.
	// A stream that began before then may be the very one that is in the backup.
	OwnUntil int64    `json:"ownUntil"`
	Streams  []stream `json:"streams"`
}

// holding is how the store's copy of a stream compares with the backup's.
type holding string

const (
	holdsNothing holding = "nothing"
	holdsSame    holding = "same"    // the backup's events
	holdsMore    holding = "more"    // more in every count, and so probably the backup's events too
	holdsOther   holding = "other"   // events that, as far as we know, are not the backup's
	holdsPart    holding = "part"    // some of the backup's events, and we cannot tell which
	holdsDamaged holding = "damaged" // a stream that cannot be read
)

// send returns what the store held of each stream before.
func (o offer) send(to store) ([]holding, error) {
	var answer struct{ Holds []holding }
	if err := to.Ask(o, &answer); err != nil {
		return nil, err
	}
	if len(answer.Holds) != len(o.Streams) {
		return nil, fmt.Errorf("the launcher answered for %d of %d streams", len(answer.Holds), len(o.Streams))
	}
	return answer.Holds, nil
}
