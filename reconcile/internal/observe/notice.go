package observe

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"sketchlog.io/operator/render"
)

// NoticeEvents selects the Events that the kubelet makes of a probe that passes with a 3xx.
// That is how a server which is ready tells us what a person should know.
const NoticeEvents = "reason=ProbeWarning"

// noticePrefix marks a notice among a status's warnings.
const noticePrefix = "from a server: "

// Notices are all that one pod had to say at one time.
type Notices struct {
	Pod   types.UID
	Time  time.Time
	Texts []string
}

// NoticesIn takes the JSON with which the Event's message ends. The cluster's name is "" if the Event is none of ours.
func NoticesIn(event *corev1.Event) (cluster string, notices Notices) {
	_, body, _ := strings.Cut(event.Message, "{")
	var said struct {
		Cluster string   `json:"sketchlogCluster"`
		Notices []string `json:"notices"`
	}
	if json.Unmarshal([]byte("{"+body), &said) != nil {
		return "", notices
	}
	_, cluster, _ = strings.Cut(said.Cluster, "/")
	return cluster, Notices{Pod: event.InvolvedObject.UID, Time: event.LastTimestamp.Time, Texts: said.Notices}
}

// WarningsFrom returns what each of the cluster's servers has said last.
func (o Overview) WarningsFrom(said []Notices) (warnings []string) {
	for _, pod := range o.PodsOf(render.RoleServers) {
		var last Notices
		for _, notices := range said {
			if notices.Pod == pod.UID && notices.Time.After(last.Time) {
				last = notices
			}
		}
		for _, text := range last.Texts {
			warnings = append(warnings, noticePrefix+text)
		}
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

// IsNotice reports whether one of a status's warnings has come from a server.
func IsNotice(warning string) bool { return strings.HasPrefix(warning, noticePrefix) }
