//go:build linux

package launcher

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"sketchlog.io/operator/cmd/internal/ledger"
)

// buckets has a native histogram's counts by the bound that is further from 0.
type buckets map[float64]int64

func (c *cluster) fetchScrape(url string) ledger.Response {
	return c.sendWith(map[string]string{"Accept": string(expfmt.NewFormat(expfmt.TypeProtoDelim))}, http.MethodGet, url, "")
}

// scrape reads the page with Prometheus' own library, and returns each stream's buckets by its id.
func (c *cluster) scrape(url string) map[string]buckets {
	c.Helper()
	reply := c.fetchScrape(url)
	c.must(statusIs(reply, http.StatusOK))
	streams := map[string]buckets{}
	if reply.Body == "" {
		return streams
	}
	var family dto.MetricFamily
	c.must(expfmt.NewDecoder(strings.NewReader(reply.Body), expfmt.NewFormat(expfmt.TypeProtoDelim)).Decode(&family))
	for _, metric := range family.GetMetric() {
		h := metric.GetHistogram()
		found := buckets{0: int64(h.GetZeroCount())}
		found.add(1, h.GetSchema(), h.GetPositiveSpan(), h.GetPositiveDelta())
		found.add(-1, h.GetSchema(), h.GetNegativeSpan(), h.GetNegativeDelta())
		if found.total() != int64(h.GetSampleCount()) {
			c.Errorf("the buckets do not add up: %v", metric)
		}
		streams[metric.GetLabel()[1].GetValue()] = found
	}
	return streams
}

func (b buckets) add(sign float64, schema int32, spans []*dto.BucketSpan, deltas []int64) {
	var index int32
	var count int64
	for _, span := range spans {
		index += span.GetOffset()
		for range span.GetLength() {
			count += deltas[0]
			deltas = deltas[1:]
			b[sign*math.Exp2(float64(index)/math.Exp2(float64(schema)))] = count
			index++
		}
	}
}

func (b buckets) total() (sum int64) {
	for _, count := range b {
		sum += count
	}
	return sum
}

// since returns, in order, the bound of each event that has come since an earlier scrape.
func (b buckets) since(earlier buckets) (bounds []float64) {
	for _, bound := range slices.Sorted(maps.Keys(b)) {
		bounds = append(bounds, slices.Repeat([]float64{bound}, int(b[bound]-earlier[bound]))...)
	}
	return bounds
}

// Each round is a window. Folds and merges come between, and must move no event to another bucket.
func TestEveryLatencyOfAWindowIsInItsBucket(t *testing.T) {
	forEachVersion(t, "", func(t *testing.T, c *cluster) {
		c.up(2)
		const page = "/v1/namespaces/default/prometheus"
		random := rand.New(rand.NewPCG(5, 5))
		var before buckets
		for round := range 4 {
			sent := []float64{0, -2.5, 1e-300, 1e300}
			c.expect(c.post(service+"/v1/streams/a/merge", c.state("", asJSON(sent))), http.StatusAccepted)
			for range 70 {
				latencies := []float64{math.Pow(10, float64(round)+2*random.Float64()-2), float64(1 + random.IntN(20))}
				c.write("a", asJSON(map[string]any{"latencies": latencies, "events": map[string]int{"error": 1}}))
				sent = append(sent, latencies...)
			}
			c.eventually(func() error {
				if c.sql("SELECT count(*) FROM slc_streams WHERE unfolded_work < 128") != "1" {
					return errors.New("it has not been folded")
				}
				return nil
			})
			after := c.scrape(c.servers[0].origin + page)["a"]
			c.restartStorage()
			if diff := cmp.Diff(after, c.scrape(c.servers[1].origin + page)["a"]); diff != "" {
				t.Fatal(diff)
			}
			slices.Sort(sent)
			isNear := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) <= 0.033*min(math.Abs(a), math.Abs(b)) })
			if diff := cmp.Diff(sent, after.since(before), isNear); diff != "" {
				t.Fatal(diff)
			}
			before = after
		}
	})
}

func TestAScrapeHasEachSoundStreamAndIsBounded(t *testing.T) {
	takeTurn(t)
	c := newCluster(t, "").up(1)
	const page = namespaces + "/default/prometheus"
	want := map[string]int64{"only-events": 0}
	c.write("only-events", `{"events": {"error": 1}}`)
	for i, form := range ledger.AwkwardIDs {
		want[fmt.Sprintf(form, i)] = 1
		c.expect(c.writeTo("default", fmt.Sprintf(form, i)), http.StatusAccepted)
	}
	c.write("damaged", oneEvent)
	c.sql("UPDATE slc_entries SET data = x'45' WHERE instr(name, CAST('damaged' AS BLOB))")
	have := map[string]int64{}
	for id, found := range c.scrape(page) {
		have[id] = found.total()
	}
	if diff := cmp.Diff(want, have); diff != "" {
		t.Error(diff)
	}
	c.expect(c.get(page), http.StatusNotAcceptable, "native histograms")

	c.fill(service, 10_000, []string{oneEvent})
	c.expect(c.fetchScrape(page), http.StatusUnprocessableEntity, "10000 streams", "prefix")
	for prefix, want := range map[string]int{"s99": 111, "none": 0} {
		if have := len(c.scrape(page + "?prefix=" + prefix)); have != want {
			t.Errorf("%s: want %d streams, have %d", prefix, want, have)
		}
	}
}
