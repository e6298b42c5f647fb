package ledger

import (
	"net/url"
	"strings"
)

// Stream names one stream.
type Stream struct{ Namespace, ID string }

// AwkwardIDs are formats for the ids that a path or a query could get wrong.
var AwkwardIDs = []string{
	"plain-%d", "pay-%d/v1", "deep-%d/a/b", "with space %d", "a+b=%d", "100%%-%d", "%%41-%d", "q?x=%d&y#z", "ünï-%d", "😀%d",
	`it's "%d"`, "%d/events", `back\slash-%d`, "%0255d",
}

// URL spells a stream's address in one of the ways that the server takes for the same.
func (s Stream) URL(origin string, spelling int, route string) string {
	id := url.PathEscape(s.ID)
	if spelling%2 == 0 {
		id = strings.ReplaceAll(id, "%2F", "/")
	}
	if s.Namespace == "default" && spelling%3 == 0 {
		return origin + "/v1/streams/" + id + route
	}
	return origin + "/v1/namespaces/" + url.PathEscape(s.Namespace) + "/streams/" + id + route
}
