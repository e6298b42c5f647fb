package guard

import "slices"

// Verdict is what a change does to the events.
type Verdict struct {
	Losses []Loss
	// Held are the losses for which the change must wait: all of them under keepData, and otherwise
	// those that strand streams. The latter come first.
	Held []Loss
	// Restarted pods come back, and Removed ones do not.
	Restarted, Removed int32
	// StopFirst are the pods to delete before the change, each with its SaveSeconds as the grace period.
	// Their controller would give them only the one that they started with, which is too short.
	StopFirst []Pod

	tooSlow []Pod // the same, also where neither keepData nor durable asks for that
	change  Change
	running int32
}

// Judge applies every rule to a change.
func Judge(c Change) Verdict {
	v := Verdict{change: c}
	for _, rule := range rules {
		if c.Moves && rule.loss.isPreventedByMove() || !rule.applies(c) {
			continue
		}
		v.Losses = append(v.Losses, rule.loss)
		if rule.strands || c.KeepData {
			v.Held = append(v.Held, rule.loss)
		}
	}

	// During a rollout a Deployment has more pods than replicas.
	v.running = min(int32(len(where(c.Pods, func(pod Pod) bool { return !pod.Stopping }))), c.From.Replicas)
	if !c.Switches && c.To.Replicas < c.From.Replicas {
		v.Removed = max(0, v.running-c.To.Replicas)
	}
	if c.Restarts || c.Switches {
		v.Restarted = v.running - v.Removed
	}
	if v.tooSlow = where(c.Pods, func(pod Pod) bool { return c.stops(pod) && pod.GraceSeconds < pod.SaveSeconds }); c.KeepData || c.To.Durable {
		v.StopFirst = v.tooSlow
	}
	return v
}

// Strands reports whether the loss is one of streams that would be looked for on the wrong shard.
func (l Loss) Strands() bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.loss == l && r.strands })
}

func (l Loss) isPreventedByMove() bool { return l.Strands() || l == ClaimsUnmounted }
