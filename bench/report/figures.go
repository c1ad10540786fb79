package report

import "fmt"

// Figure names something that is measured.
type Figure string

// The figures.
const (
	First         Figure = "first"
	Create        Figure = "create"
	WaitAll       Figure = "wait-all"
	Restart       Figure = "restart"
	StopAndStart  Figure = "stop-and-start"
	Save          Figure = "save"
	Restore       Figure = "restore"
	Reset         Figure = "reset"
	Unpause       Figure = "unpause"
	UnpauseUsable Figure = "unpause-usable"
	IdleMemory    Figure = "idle-memory"
	IdleAnonymous Figure = "idle-anonymous"
	IdleCPU       Figure = "idle-cpu"
	Disk          Figure = "disk"
	Version       Figure = "version"
	FirstRSS      Figure = "first-rss"
	CreateRSS     Figure = "create-rss"
	LoadFirst     Figure = "load-first"
	LoadChanged   Figure = "load-changed"
	LoadUnchanged Figure = "load-unchanged"
	HugeLoad      Figure = "huge-load"
	HugeLoadRSS   Figure = "huge-load-rss"
)

type unit struct {
	symbol   string
	decimals int
	isTime   bool
}

var (
	seconds      = unit{"s", 2, true}
	milliseconds = unit{"ms", 0, true}
	megabytes    = unit{"MB", 0, false}
	cores        = unit{"cores", 3, false}
)

func (u unit) number(value float64) string { return fmt.Sprintf("%.*f", u.decimals, value) }

func (u unit) format(value float64) string { return u.number(value) + " " + u.symbol }

// target is what localkube aims for. At most one field is set.
type target struct {
	timesFaster, shareOfKind, under float64
}

type definition struct {
	figure Figure
	title  string
	unit   unit
	// baseline is the figure of kind's that this one is compared with.
	baseline Figure
	// targets are keyed by the number of nodes.
	targets map[int]target
	// isStart puts the figure in the first table and the chart.
	isStart bool
}

// definitions are in the order of the tables.
func definitions(s Setting) []definition {
	one := func(t target) map[int]target { return map[int]target{1: t} }
	faster := func(times float64) map[int]target { return one(target{timesFaster: times}) }
	load, huge := fmt.Sprintf("Load a %d MB image", s.ImageMB), fmt.Sprintf("Load a %d MB image", s.HugeImageMB)
	return []definition{
		{Create, "New cluster", seconds, Create, map[int]target{1: {timesFaster: 3}, 3: {timesFaster: 2}}, true},
		{First, "First cluster from an image", seconds, Create, faster(1.8), true},
		{WaitAll, "New cluster, `--wait=all`", seconds, Create, nil, true},
		{Restart, "`start` after `stop`", seconds, Create, faster(3), true},
		{StopAndStart, "`stop` and `start` together", seconds, Create, nil, true},
		{Restore, "`snapshot restore`", seconds, Create, faster(3), true},
		{Reset, "`reset`", seconds, Create, faster(3), true},
		{Unpause, "`unpause`, until `--wait=all` holds", seconds, Create, faster(10), true},
		{UnpauseUsable, "`unpause`, until usable", seconds, Create, nil, true},

		{Save, "`snapshot save`", seconds, "", nil, false},
		{IdleMemory, "Idle memory", megabytes, IdleMemory, one(target{shareOfKind: 0.85}), false},
		{IdleAnonymous, "Idle memory, without mapped files", megabytes, IdleAnonymous, one(target{shareOfKind: 0.85}), false},
		{IdleCPU, "Idle CPU", cores, IdleCPU, one(target{shareOfKind: 0.6}), false},
		{Disk, "Disk for a second cluster", megabytes, "", one(target{under: 250}), false},
		{Version, "`version`", milliseconds, "", one(target{under: 50}), false},
		{CreateRSS, "The CLI's peak RSS, new cluster", megabytes, "", one(target{under: 100}), false},
		{FirstRSS, "The CLI's peak RSS, first cluster", megabytes, "", one(target{under: 100}), false},
		{LoadFirst, load + ", first time", seconds, LoadFirst, faster(1), false},
		{LoadChanged, load + ", one small layer changed", seconds, LoadChanged, faster(5), false},
		{LoadUnchanged, load + ", unchanged", seconds, LoadUnchanged, one(target{under: 0.5}), false},
		{HugeLoad, huge, seconds, "", nil, false},
		{HugeLoadRSS, huge + ", the CLI's peak RSS", megabytes, "", one(target{under: 100}), false},
	}
}

// judge words the target, and says whether a row meets it. Without kind's figure a relative target is not judged.
func (t target) judge(row Row, u unit) string {
	var wording string
	var met bool
	switch {
	case t.under > 0:
		wording, met = fmt.Sprintf("under %g %s", t.under, u.symbol), row.Median < t.under
	case row.ShareOfKind == 0:
		return ""
	case t.timesFaster > 0:
		wording, met = fmt.Sprintf("%g×", t.timesFaster), row.ShareOfKind*t.timesFaster <= 1
	case t.shareOfKind > 0:
		wording, met = fmt.Sprintf("%g×", t.shareOfKind), row.ShareOfKind <= t.shareOfKind
	default:
		return ""
	}
	if met {
		return wording + ": met"
	}
	return wording + ": missed"
}
