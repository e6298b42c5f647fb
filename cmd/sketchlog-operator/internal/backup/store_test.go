package backup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sketchlog.io/operator/crds"
)

// fakeStore answers exports with pages of JSON, by their cursor, and offers by the streams' ids.
type fakeStore struct {
	pages    map[string]string
	holds    map[string]holding
	restored []stream
	last     offer
}

func (f *fakeStore) Ask(request, answer any) error {
	if request, is := request.(exportRequest); is {
		return json.Unmarshal([]byte(f.pages[request.After]), answer)
	}
	f.last = request.(offer)
	if len(f.last.Streams) == 0 || len(f.last.Streams) > 100 {
		return fmt.Errorf("an offer of %d streams", len(f.last.Streams))
	}
	var holds []holding
	for _, s := range f.last.Streams {
		holds = append(holds, cmp.Or(f.holds[s.ID], holdsNothing))
	}
	if f.last.Operation == "restore" {
		f.restored = append(f.restored, f.last.Streams...)
	}
	return json.Unmarshal([]byte(`{"holds": `+toJSON(holds)+`}`), answer)
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func soundStream(id string) stream {
	return stream{Namespace: "default", ID: id, Parts: [][]byte{compress(state)}}
}

func testCluster() *Cluster { return &Cluster{Progress: io.Discard, namespace: "ns", name: "c"} }

func backupOf(t *testing.T, header Header, streams ...stream) *input {
	t.Helper()
	path := filepath.Join(t.TempDir(), "b")
	writeErr := writeTo(path, func(to io.Writer) error {
		return encode(to, header, func(add func(stream) error) (_ Names, err error) {
			for _, s := range streams {
				err = errors.Join(err, add(s))
			}
			return Names{}, err
		})
	})
	file, openErr := openInput(path)
	if err := errors.Join(writeErr, openErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(file.close)
	return file
}

func restoreFile(c *Cluster, file *input, to store, merge bool) (Restored, error) {
	from, err := c.verify(file)
	if err != nil {
		return Restored{}, err
	}
	return c.restore(from, to, merge)
}

func expectError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("%v, want %q", err, text)
		}
	}
}

func TestABackupReadsEveryPageAndNamesWhatIsDamaged(t *testing.T) {
	unreadable := stream{Namespace: "default", ID: "cut", Parts: [][]byte{{1}}}
	from := &fakeStore{pages: map[string]string{
		"":  `{"streams": ` + toJSON([]stream{soundStream("a"), unreadable}) + `, "next": "2"}`,
		"2": `{"streams": [], "damaged": [{"namespace": "team", "id": "bad", "cause": "no base"}], "next": "3"}`,
		"3": `{"streams": ` + toJSON([]stream{soundStream("b")}) + `, "next": ""}`,
	}}
	c := testCluster()
	_, _, err := c.copyStreams(from, func(stream) error { return nil })
	expectError(t, err, `"cut" in namespace "default"`, `"bad" in namespace "team" (no base)`, "--allow-incomplete")

	c.AllowIncomplete = true
	var ids string
	copied, damaged, err := c.copyStreams(from, func(s stream) error { ids += s.ID; return nil })
	if err != nil || ids != "ab" || copied != 2 || damaged.Count != 2 {
		t.Errorf("copied %d streams (%s), left out %v: %v", copied, ids, damaged, err)
	}
}

func TestARestoreSendsEveryStreamOnce(t *testing.T) {
	for _, count := range []int{2, 100, 250} {
		var streams []stream
		for i := range count {
			streams = append(streams, soundStream(fmt.Sprint(i)))
		}
		to := &fakeStore{holds: map[string]holding{"0": holdsSame, "1": holdsMore}}
		restored, err := restoreFile(testCluster(), backupOf(t, sampleHeader, streams...), to, false)
		if err != nil || toJSON(to.restored) != toJSON(streams) {
			t.Errorf("sent %d of %d streams: %v", len(to.restored), count, err)
		}
		if restored.Added != count-2 || restored.Same != 1 || restored.More.Count != 1 {
			t.Errorf("of %d streams: %+v", count, restored)
		}
		if to.last.Backup != "backup:"+restored.sum || to.last.OwnUntil != sampleHeader.Taken.Unix() {
			t.Errorf("the origin is %s, and its own until %d", to.last.Backup, to.last.OwnUntil)
		}
	}
}

func TestARestoreThatMightCountTwiceWritesNothing(t *testing.T) {
	file := backupOf(t, sampleHeader, soundStream("a"), soundStream("b"))
	for holds, want := range map[holding]string{holdsOther: "--merge", holdsPart: "count those twice", holdsDamaged: "damaged"} {
		to := &fakeStore{holds: map[string]holding{"b": holds}}
		_, err := restoreFile(testCluster(), file, to, false)
		expectError(t, err, want, `"b"`, "nothing was written")
		if len(to.restored) > 0 {
			t.Errorf("%s: wrote %v", holds, to.restored)
		}
		if _, err := restoreFile(testCluster(), file, to, true); (err == nil) != (holds == holdsOther) {
			t.Errorf("%s, with merge: %v", holds, err)
		}
	}
}

func TestAFileWithSeveralPartsAndGapsRestores(t *testing.T) {
	header := Header{Namespace: "ns", Cluster: "other", UnreadClaims: []string{"data-1"}, Unsaved: []string{"a full volume"}}
	shared := soundStream("shared")
	shared.Parts = append(shared.Parts, compress(state))
	file := backupOf(t, header, shared, stream{Namespace: "default", ID: "empty"})
	c, to := testCluster(), &fakeStore{}
	_, err := restoreFile(c, file, to, false)
	expectError(t, err, `"empty"`, "--allow-incomplete")

	c.AllowIncomplete = true
	restored, err := restoreFile(c, file, to, false)
	if err != nil || toJSON(to.restored) != toJSON([]stream{shared}) || to.last.OwnUntil != 0 {
		t.Errorf("sent %v, its own until %d: %v", to.restored, to.last.OwnUntil, err)
	}
	if len(restored.UnreadClaims) != 1 || len(restored.Unsaved) != 1 || restored.Damaged.Count != 1 {
		t.Errorf("a gap is not reported: %+v", restored)
	}

	c.RequireAllClaims = true
	_, err = restoreFile(c, file, to, false)
	expectError(t, err, "lacks the streams on data-1")
}

func TestAClusterWithNoServerToAskSaysWhy(t *testing.T) {
	cluster := &crds.SketchLogCluster{Spec: crds.Spec{Replicas: new(int32(1))}, Status: crds.Status{Message: "no node fits"}}
	expectError(t, whyNoServer(cluster, nil), "no node fits")
	earlier := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "sketchlog"}}}}
	expectError(t, whyNoServer(cluster, []corev1.Pod{earlier}), "use that release's sketchlog-operator")

	cluster.Spec.Replicas = new(int32(0))
	expectError(t, whyNoServer(cluster, nil), "scale it up")
	cluster.Status.Conditions = []metav1.Condition{{Type: "Ready", Reason: "EarlierRelease"}}
	expectError(t, whyNoServer(cluster, nil), "use that release's sketchlog-operator")
}
