package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sambatch/sambatch/internal/testkit/parity"
)

// user does random things to a workspace, and remembers which files are theirs.
type user struct {
	*workspace
	rng *rand.Rand
	// corners holds each image's prompt, and pictures its content.
	corners  map[string]int
	pictures map[string]string
	// own holds the files in out/ that the user wrote or edited.
	own map[string]string
	// cut holds what was left of each truncated file.
	cut map[string]string
	// unseen says that files were damaged, and unsettled that the images moved, since the last run that finished.
	unseen, unsettled bool
}

// The first image never changes, which is how a run knows a folder that has moved.
var imageNames = []string{"a.png", "b.png", "sub/c.png", "sub/d.png"}

func pick[T any](u *user, from []T) T { return from[u.rng.IntN(len(from))] }

func (u *user) flags() []string {
	kinds := strings.Split(strings.TrimPrefix(everyKind, "--save="), ",")
	u.rng.Shuffle(len(kinds), func(i, k int) { kinds[i], kinds[k] = kinds[k], kinds[i] })
	args := []string{"--save=" + strings.Join(kinds[:2+u.rng.IntN(5)], ",")}
	switch u.rng.IntN(8) {
	case 0, 1:
		return append(args, "--prune")
	case 2:
		if len(u.own) == 0 {
			return append(args, "--overwrite")
		}
	}
	return args
}

func (u *user) runWhole() {
	args := u.flags()
	o := u.run(args...)
	u.Log(args, o.stderr)
	if o.status != exitCouldNotRun {
		u.unseen, u.unsettled = false, false
	} else if len(u.own) == 0 || !strings.Contains(o.stderr, "in the way") {
		u.Fatal("the run was refused")
	}
}

func (u *user) runKilled() {
	args, step := u.flags(), 1+u.rng.IntN(20+u.rng.IntN(120))
	u.Log(args, "killed at", step, u.kill(step, args...))
}

func (u *user) runShards() {
	args, count := slices.DeleteFunc(u.flags(), func(flag string) bool { return flag == "--overwrite" }), 2+u.rng.IntN(2)
	for index := 0; index < count && !u.unsettled; index++ {
		shard := append(slices.Clip(args), fmt.Sprintf("--shard=%d/%d", index, count))
		if u.rng.IntN(4) == 0 {
			u.Log(shard, "killed", u.kill(1+u.rng.IntN(60), shard...))
		} else {
			u.Log(shard, u.run(shard...).stderr)
		}
	}
	u.Log(sambatchWith(u.T, "merge", u.path("out")).stderr)
}

func (u *user) editPrompt() {
	name := pick(u, slices.Sorted(maps.Keys(u.corners)))
	u.corners[name] = pick(u, []int{10, 11, 20, 25, 1000})
	if name == imageNames[0] {
		u.corners[name] %= 100
	}
	u.prompt(u.corners)
}

func (u *user) changeImage() {
	name := pick(u, imageNames[1:])
	switch _, exists := u.pictures[name]; {
	case exists && u.rng.IntN(2) == 0:
		u.remove(u.images + "/" + name)
		delete(u.pictures, name)
		delete(u.corners, name)
	default:
		u.pictures[name], u.corners[name] = pick(u, []string{smallPicture(u.T, 5), smallPicture(u.T, 6), smallPicture(u.T, 7), "broken"}), 10
		u.write(u.images+"/"+name, u.pictures[name])
	}
	u.prompt(u.corners)
}

func (u *user) touchImage() { u.touch(u.images + "/" + pick(u, slices.Sorted(maps.Keys(u.pictures)))) }

func (u *user) moveImages() {
	if !u.unsettled && u.journal()[imageNames[0]].Results != nil {
		u.move(u.images, u.images+"x")
		u.images, u.unsettled = u.images+"x", true
	}
}

// aResult returns a file of ours, or "".
func (u *user) aResult() (name, text string) {
	files := u.tree("out")
	maps.DeleteFunc(files, func(name, _ string) bool {
		_, isOwn := u.own[name]
		return isOwn || name == "run.json" || name == "journal.jsonl" || strings.HasPrefix(name, ".sambatch/") && !strings.Contains(name, "/preview/")
	})
	if len(files) > 0 {
		name = pick(u, slices.Sorted(maps.Keys(files)))
	}
	return name, files[name]
}

func (u *user) damageResult() {
	name, text := u.aResult()
	if name == "" {
		return
	}
	u.remove("out/" + name)
	if text != "" && !strings.HasPrefix(text, "-> ") && u.rng.IntN(2) == 0 {
		// Text that ends with a whole line counts as edited.
		u.write("out/"+name, strings.TrimSuffix(text[:u.rng.IntN(len(text))], "\n"))
		u.cut[name] = u.read("out/" + name)
	}
	u.Log(name, len(u.read("out/"+name)), "of", len(text))
	u.unseen = true
}

func (u *user) editResult() {
	name, text := u.aResult()
	if rest, wasCut := u.cut[name]; wasCut && text == rest {
		return // a few more bytes would leave it looking truncated
	}
	if name != "" && !strings.HasPrefix(text, "-> ") && !strings.HasPrefix(name, ".sambatch/") {
		u.own[name], u.unseen = text+" \x01 mine", true
		u.write("out/"+name, u.own[name])
		u.Log(name)
	}
}

func (u *user) addForeignFile() {
	name := pick(u, []string{
		"notes.txt", "masks/notes.json", "amg/b/notes.txt", "yolo/labels/classes.txt", "yolo/images/mine.png",
		"coco.json", "index.html", "labels/b.png.png", "amg/b/1.png", "embeddings/sub/c.png.npy", "yolo/images/b.png",
	})
	if _, err := os.Lstat(u.path("out/" + name)); err != nil {
		u.own[name], u.unseen = "mine", true
		u.write("out/"+name, "mine")
		u.Log(name)
	}
}

func (u *user) expectOwnFilesUnchanged() {
	u.expectSame(u.tree(u.images), u.pictures)
	for name, text := range u.own {
		if u.read("out/"+name) != text {
			u.Fatalf("the user's %s has changed", name)
		}
	}
}

// SEQUENCES sets how many are drawn.
func TestAnySequenceOfEventsLosesNothingAndEndsAsAFreshRun(t *testing.T) {
	count, err := strconv.Atoi(os.Getenv("SEQUENCES"))
	if err != nil {
		count = parity.PlainOrCI(4, 12)
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { playSequence(t, uint64(seed)) })
	}
}

func playSequence(t *testing.T, seed uint64) {
	u := &user{workspace: newWorkspace(t, imageNames[:3]...), rng: rand.New(rand.NewPCG(seed, 12))}
	u.own, u.cut = map[string]string{}, map[string]string{}
	u.pictures, u.corners = u.tree("ph"), map[string]int{"a.png": 10, "b.png": 10, "sub/c.png": 10}
	events := map[string]func(){
		"run": u.runWhole, "run again": u.runWhole, "kill": u.runKilled, "kill again": u.runKilled, "shards": u.runShards,
		"prompt": u.editPrompt, "prompt again": u.editPrompt, "image": u.changeImage, "touch": u.touchImage, "move": u.moveImages,
		"damage": u.damageResult, "damage again": u.damageResult, "edit": u.editResult, "foreign": u.addForeignFile,
	}
	for range 20 {
		event := pick(u, slices.Sorted(maps.Keys(events)))
		t.Log("==", event)
		events[event]()
		u.expectOwnFilesUnchanged()
		if !u.unseen {
			u.expectJournalToAgree()
		}
	}

	for name := range u.own {
		u.remove("out/" + name)
	}
	save := u.flags()[0]
	o := u.run(save, "--prune")
	if t.Log(save, o.stderr); o.summary(t).OutOfDate != 0 || o.summary(t).Edited != 0 {
		t.Fatal("something is still out of date")
	}
	u.expectJournalToAgree()
	// Kinds that this run does not save may stay, if they are right.
	got, want, others := u.results("out"), u.fresh(save), u.fresh(everyKind)
	// So may the embedding of an image whose prompt is now wrong.
	sambatchWith(t, tinyArguments(u.path("embedded"), u.path(u.images), "--save=embeddings")...)
	maps.Copy(others, u.results("embedded"))
	for name := range got {
		if text, isRight := others[name]; isRight && want[name] == "" {
			want[name] = text
		}
	}
	u.expectSame(got, want)
}
