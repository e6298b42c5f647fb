package guard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sketchlog.io/operator/render"
)

const (
	plain, mesh, sharded     = render.Plain, render.Mesh, render.Sharded
	memory, volume, database = render.Memory, render.Volume, render.Database
)

// spec is what a user chooses.
type spec struct {
	topology   render.Topology
	storage    render.Storage
	replicas   int32
	fewStreams bool
	image      string
}

func (s spec) with(replicas int32) spec { s.replicas = replicas; return s }
func (s spec) upgraded() spec           { s.image += "+"; return s }
func (s spec) narrowed() spec           { s.fewStreams = true; return s }

func of(topology render.Topology, storage render.Storage, replicas int32) spec {
	return spec{topology: topology, storage: storage, replicas: replicas}
}

func (s spec) servers() render.Servers {
	servers := render.Servers{Topology: s.topology, Storage: s.storage, Replicas: s.replicas, Shards: shardsOf(s.topology, s.replicas), MaxStreams: 1000, GraceSeconds: 45}
	if s.fewStreams {
		servers.MaxStreams = 10
	}
	if s.storage != memory {
		servers.SaveSeconds = 35
	}
	return servers
}

// cluster is what Kubernetes makes of the specs that it has been given.
type cluster struct {
	spec
	last   int32
	pods   []Pod
	claims []Claim
}

func running(specs ...spec) (c cluster) {
	for _, s := range specs {
		c = c.after(s)
	}
	return c
}

func (c cluster) after(s spec) cluster {
	next := cluster{spec: s, claims: slices.Clone(c.claims)}
	if s.replicas == 0 {
		next.last = max(c.replicas, c.last)
	}
	for ordinal := range s.replicas {
		next.pods = append(next.pods, Pod{Ordinal: ordinal, MayHoldEvents: true, GraceSeconds: 45, SaveSeconds: s.servers().SaveSeconds})
		if s.storage == volume && int(ordinal) >= len(next.claims) {
			next.claims = append(next.claims, Claim{Name: fmt.Sprint("data-", ordinal), Ordinal: ordinal, Shards: s.servers().Shards})
		}
	}
	return next
}

// deleted is a new cluster, on the claims that this one leaves.
func (c cluster) deleted() cluster { return cluster{claims: c.claims} }

func (c cluster) to(s spec) Change {
	stateless := func(s spec) bool { return s.topology == plain && s.storage == memory }
	return Change{
		From: c.servers(), To: s.servers(), LastReplicas: c.last, Pods: slices.Clone(c.pods), Claims: slices.Clone(c.claims), KeepData: true,
		Restarts: c.with(0) != s.with(0), Switches: stateless(c.spec) != stateless(s),
	}
}

func (c Change) edited(edit func(*Change)) Change { edit(&c); return c }

func handMade(count int32) (c cluster) {
	for ordinal := range count {
		c.claims = append(c.claims, Claim{Name: fmt.Sprint("data-", ordinal), Ordinal: ordinal, Shards: UnknownShards})
	}
	return c
}

func TestTheRules(t *testing.T) {
	one, saved, meshed, shards := of(plain, memory, 1), of(plain, volume, 1), of(mesh, volume, 3), of(sharded, volume, 3)
	inDatabase, shardsInMemory := of(plain, database, 1), of(sharded, memory, 3)
	neverStarted := func(c *Change) { c.Pods[len(c.Pods)-1].MayHoldEvents = false }
	terminating := func(c *Change) { c.Claims[len(c.Claims)-1].Terminating = true }
	claimsLost := func(c *Change) { c.Claims = nil }
	copied := func(from, to string) func(*Change) { return func(c *Change) { c.From.Backup, c.To.Backup = from, to } }
	unseen := func(c *Change) { c.Claims, c.ClaimsUnknown = nil, true }

	fired := map[Loss]bool{}
	for name, test := range map[string]struct {
		change Change
		want   []Loss
		words  string
	}{
		"shards: a mesh that never ran":      {running(shards, shards.with(0), meshed.with(0)).to(shards), nil, ""},
		"volume: a crash on a deleted claim": {running(saved).to(saved.upgraded()).edited(terminating).edited(neverStarted), []Loss{ClaimDeleted}, ""},
		"bucket: a deleted claim":            {running(saved).to(saved.upgraded()).edited(terminating).edited(copied("a", "a")), []Loss{ClaimDeleted}, "not reached the bucket"},
		"bucket: another one":                {running(saved).to(saved.upgraded()).edited(copied("a", "b")), nil, "starts new copies at b"},
		"bucket: another one, no claims":     {running(saved, saved.with(0)).to(saved).edited(claimsLost).edited(copied("a", "b")), []Loss{BackupLeft}, "would start with no streams"},
		"bucket: more pods, no claims":       {running(saved, saved.with(0)).to(saved.with(3)).edited(claimsLost).edited(copied("a", "a")), []Loss{PodsAdded}, ""},
		"shards: fewer, by a move":           {running(shards).to(shards.with(2)).edited(func(c *Change) { c.Moves = true }), nil, "their claims are kept, but will hold no streams"},
		"memory: a restart":                  {running(one).to(one.upgraded()), []Loss{MemoryRestarted}, "restarts 1 pod; streams held in memory will be lost"},
		"memory: no server has started":      {running(one).to(one.upgraded()).edited(neverStarted), nil, "restarts 1 pod; no events are lost"},
		"memory: the pod is stopping":        {running(one).to(one.upgraded()).edited(func(c *Change) { c.Pods[0].Stopping = true }), nil, ""},
		"memory: the pod has it already":     {running(one).to(one.upgraded()).edited(func(c *Change) { c.Pods[0].UpToDate = true }), nil, ""},
		"memory: one of two has started":     {running(one.with(2)).to(one.with(2).upgraded()).edited(neverStarted), []Loss{MemoryRestarted}, "restarts 2 pods"},
		"memory: a volume is added":          {running(one).to(saved), []Loss{MemoryRestarted}, "replaces 1 pod"},
		"memory: 2 → 1":                      {running(one.with(2)).to(one), []Loss{MemoryRemoved}, "stops 1 of 2 pods"},
		"memory: 2 → 1, which never ran":     {running(one.with(2)).to(one).edited(neverStarted), nil, "stops 1 of 2 pods"},
		"memory: 1 → 0":                      {running(one).to(one.with(0)), []Loss{MemoryRemoved}, "stops 1 of 1 pod"},
		"memory: 1 → 2":                      {running(one).to(one.with(2)), []Loss{PodsAdded}, "only the events of the pod that it reaches"},
		"memory: 1 → 2 before it started":    {running(one).to(one.with(2)).edited(neverStarted), nil, ""},
		"memory: a mesh grows":               {running(of(mesh, memory, 2)).to(of(mesh, memory, 3)), nil, ""},

		"volume: a restart":              {running(saved).to(saved.upgraded()), nil, "restarts 1 pod; streams are saved and loaded again"},
		"volume: fewer streams":          {running(saved).to(saved.narrowed()), nil, ""},
		"volume: 1 → 0":                  {running(saved).to(saved.with(0)), nil, "their streams stay in storage"},
		"volume: 1 → 3":                  {running(saved).to(saved.with(3)), []Loss{PodsAdded}, ""},
		"volume: 1 → 0 → 3":              {running(saved, saved.with(0)).to(saved.with(3)), []Loss{PodsAdded}, ""},
		"volume: 1 → a mesh of 3":        {running(saved).to(meshed), nil, ""},
		"volume: removed":                {running(saved).to(one), []Loss{StorageLeft}, "old storage"},
		"volume: removed at 0":           {running(saved, saved.with(0)).to(one.with(0)), []Loss{StorageLeft}, ""},
		"volume: for a database":         {running(saved).to(inDatabase), []Loss{StorageLeft}, ""},
		"volume: a terminating claim":    {running(saved).to(saved.upgraded()).edited(terminating), []Loss{ClaimDeleted}, "has been deleted"},
		"volume: the same, to 0":         {running(saved).to(saved.with(0)).edited(terminating), []Loss{ClaimDeleted}, ""},
		"volume: the same, no restart":   {running(saved).to(saved).edited(terminating), nil, ""},
		"volume: the claim is gone":      {running(saved).to(saved.upgraded()).edited(func(c *Change) { c.Claims = nil }), []Loss{ClaimDeleted}, ""},
		"volume: unseen, a restart":      {running(saved).to(saved.upgraded()).edited(unseen), nil, ""},
		"volume: unseen, removed":        {running(saved).to(one).edited(unseen), []Loss{StorageLeft}, ""},
		"volume: unseen, 3 → 2":          {running(meshed).to(meshed.with(2)).edited(unseen), []Loss{ClaimsUnmounted}, "their events stay"},
		"database: another":              {running(inDatabase).to(inDatabase).edited(func(c *Change) { c.To.Location = "b" }), []Loss{StorageLeft}, ""},
		"database: from 0, with no past": {running(inDatabase.with(0)).to(inDatabase), nil, ""},

		"mesh: 3 → 2":                     {running(meshed).to(meshed.with(2)), []Loss{ClaimsUnmounted}, "stops 1 of 3 pods; the events on data-2 stay"},
		"mesh: 3 → 2 with no pods":        {running(meshed).to(meshed.with(2)).edited(func(c *Change) { c.Pods = nil }), []Loss{ClaimsUnmounted}, "scales down to 2 pods"},
		"mesh: 3 → 0 → 2":                 {running(meshed, meshed.with(0)).to(meshed.with(2)), []Loss{ClaimsUnmounted}, "starts 2 pods"},
		"mesh: 2 → 0 → 2, an old claim":   {running(meshed, meshed.with(2), meshed.with(0)).to(meshed.with(2)), nil, ""},
		"mesh: 3 → 4":                     {running(meshed).to(meshed.with(4)), nil, ""},
		"mesh: ended":                     {running(meshed).to(saved.with(3)), []Loss{MeshEnded}, "ends the mesh"},
		"mesh: ended at 0":                {running(meshed, meshed.with(0)).to(saved.with(0)), []Loss{MeshEnded}, ""},
		"mesh: of one, ended":             {running(meshed.with(1)).to(saved), nil, ""},
		"mesh: fewer streams":             {running(meshed).to(meshed.narrowed()), []Loss{MeshNarrowed}, "lowers a mesh's maxStreams"},
		"mesh: more streams":              {running(meshed.narrowed()).to(meshed), nil, ""},
		"new: on its old claims":          {running(meshed).deleted().to(meshed), nil, ""},
		"new: with too few pods":          {running(meshed).deleted().to(meshed.with(2)), []Loss{ClaimsUnmounted}, "data-2"},
		"new: with no volume":             {running(saved).deleted().to(one), []Loss{ClaimsUnmounted}, "data-0"},
		"new: with more plain pods":       {running(saved).deleted().to(saved.with(3)), []Loss{PodsAdded}, ""},
		"new: with no claims":             {cluster{}.to(saved.with(3)), nil, ""},
		"new: with other shards":          {running(shards).deleted().to(shards.with(4)), []Loss{OtherShardsOnClaims}, "data-0 has streams that were written with 3 shards"},
		"new: with no sharding":           {running(shards).deleted().to(meshed), []Loss{OtherShardsOnClaims}, "would not be found without sharding"},
		"new: shards on a server's claim": {running(saved).deleted().to(shards), []Loss{OtherShardsOnClaims}, "written without sharding"},

		"shards: a restart":            {running(shards).to(shards.upgraded()), nil, ""},
		"shards: 3 → 4":                {running(shards).to(shards.with(4)), []Loss{OtherShardsOnClaims, OtherShardsRunning}, "with 4 shards"},
		"shards: 3 → 0":                {running(shards).to(shards.with(0)), nil, ""},
		"shards: 3 → 0 → 3":            {running(shards, shards.with(0)).to(shards), nil, ""},
		"shards: 3 → 0 → 4":            {running(shards, shards.with(0)).to(shards.with(4)), []Loss{OtherShardsOnClaims}, ""},
		"shards: 0, then no storage":   {running(shards, shards.with(0)).to(one), []Loss{OtherShardsSaved, StorageLeft}, "backup and restore"},
		"shards: over a database":      {running(inDatabase).to(shardsInMemory), []Loss{OtherShardsRunning, OtherShardsSaved, StorageLeft}, "take spec.storage out"},
		"shards: in memory, 3 → 4":     {running(shardsInMemory).to(shardsInMemory.with(4)), []Loss{OtherShardsRunning}, "scale to 0 first"},
		"shards: in memory, 3 → 0 → 4": {running(shardsInMemory, shardsInMemory.with(0)).to(shardsInMemory.with(4)), nil, ""},
		"shards: the same, too soon": {running(shardsInMemory, shardsInMemory.with(0)).to(shardsInMemory.with(4)).edited(func(c *Change) { c.Pods = []Pod{{Stopping: true}} }),
			[]Loss{OtherShardsStopping}, "waiting for its old pods"},
		"shards: one more by hand, undone": {running(shardsInMemory.with(4)).to(shardsInMemory).edited(func(c *Change) { c.From.Shards = 3 }), nil, ""},

		"by hand: three claims, three shards": {handMade(3).to(shards), nil, ""},
		"by hand: three claims, two shards":   {handMade(3).to(shards.with(2)), []Loss{OtherShardsOnClaims, ClaimsUnmounted}, "label the claims sketchlog.io/shards=2"},
		"by hand: three claims, four shards":  {handMade(3).to(shards.with(4)), []Loss{OtherShardsOnClaims}, "written with 3 shards"},
		"by hand: three claims, a mesh":       {handMade(3).to(meshed), nil, ""},
		"by hand: beside one with the label":  {handMade(2).to(shards).edited(func(c *Change) { c.Claims[0].Shards = 3 }), nil, ""},
	} {
		verdict := Judge(test.change)
		if !slices.Equal(verdict.Losses, test.want) || !slices.Equal(verdict.Held, test.want) {
			t.Errorf("%s: loses %v and holds %v, want %v", name, verdict.Losses, verdict.Held, test.want)
		}
		words := verdict.Consequences()
		if len(verdict.Held) > 0 {
			words = append(words, verdict.WhyHeld(false))
		}
		if text := strings.Join(words, "\n"); !strings.Contains(text, test.words) {
			t.Errorf("%s: %q is missing from:\n%s", name, test.words, text)
		}

		test.change.KeepData = false
		if have, want := Judge(test.change).Held, where(test.want, func(loss Loss) bool { return strings.HasPrefix(string(loss), "OtherShards") }); !slices.Equal(have, want) {
			t.Errorf("%s: without keepData it holds %v, want %v", name, have, want)
		}
		for _, loss := range test.want {
			fired[loss] = true
		}
	}
	for _, rule := range rules {
		if !fired[rule.loss] {
			t.Errorf("no case has the loss %s", rule.loss)
		}
	}
}

func TestPodsWithTooLittleTimeToSaveAreStoppedFirst(t *testing.T) {
	saved := of(mesh, volume, 2)
	short := func(c *Change) { c.Pods[0].GraceSeconds, c.Pods[1].GraceSeconds = 30, 30 }
	shards := of(sharded, volume, 2)
	for name, test := range map[string]struct {
		change Change
		want   []int32
	}{
		"a restart":          {running(saved).to(saved.upgraded()).edited(short), []int32{0, 1}},
		"one has the time":   {running(saved).to(saved.upgraded()).edited(func(c *Change) { c.Pods[1].SaveSeconds = 400 }), []int32{1}},
		"scaling to 0":       {running(saved).to(saved.with(0)).edited(short), []int32{0, 1}},
		"a pod made by hand": {running(shards).to(shards.with(1)).edited(short).edited(func(c *Change) { c.From.Shards = 1 }), []int32{1}},
		"scaling up":         {running(saved).to(saved.with(3)).edited(short), nil},
		"enough time":        {running(saved).to(saved.upgraded()), nil},
		"turning durable on": {running(shards).to(shards.upgraded()).edited(short).edited(func(c *Change) { c.KeepData, c.To.Durable = false, true }), []int32{0, 1}},
		"no keepData":        {running(saved).to(saved.upgraded()).edited(short).edited(func(c *Change) { c.KeepData = false }), nil},
	} {
		var have []int32
		for _, pod := range Judge(test.change).StopFirst {
			have = append(have, pod.Ordinal)
		}
		if !slices.Equal(have, test.want) {
			t.Errorf("%s: stops %v, want %v", name, have, test.want)
		}
	}
}

// everySpec returns each valid combination of a few values.
func everySpec() (all []spec) {
	for _, topology := range []render.Topology{plain, mesh, sharded} {
		for _, storage := range []render.Storage{memory, volume, database} {
			for replicas := range int32(4) {
				if s := of(topology, storage, replicas); storage != database || topology != sharded && replicas <= 1 {
					all = append(all, s, s.narrowed(), s.upgraded())
				}
			}
		}
	}
	return all
}

func held(change Change) bool { return len(Judge(change).Held) > 0 }

func TestNoDetourReachesWhatADirectEditIsHeldFor(t *testing.T) {
	specs, detours := everySpec(), 0
	for _, start := range where(specs, func(s spec) bool { return s.replicas > 0 }) {
		first := running(start)
		// Visit every state that allowed changes can lead to, however many it takes.
		seen, queue := map[string]bool{}, []cluster{first}
		for ; len(queue) > 0; queue = queue[1:] {
			for _, next := range specs {
				if held(queue[0].to(next)) {
					continue
				}
				if detours++; next.replicas > 0 && held(first.to(next)) {
					t.Fatalf("%+v → %+v is held for %v, but is allowed from %+v", start, next, Judge(first.to(next)).Held, queue[0])
				}
				if state := queue[0].after(next); !seen[fmt.Sprint(state)] {
					seen[fmt.Sprint(state)], queue = true, append(queue, state)
				}
			}
		}
	}
	if detours < 10*len(specs) {
		t.Errorf("only %d changes were allowed", detours)
	}
}

func TestPassingThroughZeroChangesNoVerdict(t *testing.T) {
	specs := where(everySpec(), func(s spec) bool { return s.replicas > 0 })
	// Without storage, scaling to 0 loses the events, so that afterwards there are none to protect.
	for _, start := range where(specs, func(s spec) bool { return s.storage != memory }) {
		for _, next := range specs {
			for _, keepData := range []bool{true, false} {
				keep := func(c *Change) { c.KeepData = keepData }
				direct, byZero := running(start).to(next).edited(keep), running(start, start.with(0)).to(next).edited(keep)
				if held(direct) != held(byZero) {
					t.Fatalf("%+v → %+v, keepData %v: %v directly, %v by way of 0", start, next, keepData, Judge(direct).Held, Judge(byZero).Held)
				}
			}
		}
	}
}
