package prompts

import (
	"fmt"
	"strings"
	"testing"
)

var vocCat = vocObject("cat", "20", "10", "60", "50", "")

func vocObject(name, left, top, right, bottom, more string) string {
	return fmt.Sprintf("\n<object><name>%s</name><bndbox><xmin>%s</xmin><ymin>%s</ymin><xmax>%s</xmax><ymax>%s</ymax></bndbox>%s</object>",
		name, left, top, right, bottom, more)
}

func vocOf(content string) string { return "<annotation>" + content + "</annotation>" }

const vocRotated = "<object><name>cat</name><robndbox><cx>40</cx><cy>30</cy><w>40</w><h>20</h><angle>1.570796</angle></robndbox></object>"

func TestPascalVOC(t *testing.T) {
	const cat = "a cat {20 10 60 50}"
	one := func(content string) map[string]string { return files("a.xml", vocOf(content)) }
	hand := strings.ReplaceAll(vocObject("hand", "1", "1", "5", "5", ""), "object>", "part>")
	rotation := "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
	checkLabels(t, map[string]labelCase{
		"a folder":     {files: files("a.xml", vocOf(vocCat), "b.xml", vocOf(""), "pom.xml", "<project/>"), want: cat + "; stray 1"},
		"one file":     {files: one(vocCat), only: "a.xml", want: cat},
		"renamed":      {files: one("<filename>b.jpg</filename>" + vocCat), want: cat},
		"named inside": {files: files("7.xml", vocOf(`<filename>C:\photos\a.jpg</filename>`+vocCat)), want: cat},
		"no image":     {files: files("a.xml", vocOf(vocCat), "c.xml", vocOf(vocCat)), want: cat + "; skipped c.xml:0"},
		"the challenge counts from 1": {
			files: one("<source><database>The VOC2007 Database</database></source>" + vocObject("cat", "21", "11", "60", "50", hand)),
			want:  cat,
		},
		"flags": {
			files: one(vocObject(" a &amp; b ", "20.0", " 10 ", "6e1", "50", "<difficult>1</difficult><pose>Unspecified</pose>")),
			want:  `a a & b {20 10 60 50} {"difficult":1}`,
		},
		"swapped and flat": {
			files: one(vocObject("cat", "60", "10", "20", "50", "") + vocObject("dog", "5", "5", "5", "9", "")),
			want:  cat + "; skipped a.xml:3; swapped 1",
		},
		"CVAT's rotation": {files: one(vocObject("cat", "20", "20", "60", "40", rotation)), want: "a cat {30 10 50 50}"},
		"roLabelImg":      {files: one(vocRotated), want: "a cat {30 10 50 50}"},
		"no size":         {files: one("<size><width>0</width><height>0</height></size>" + vocCat), want: cat},
		"a declared encoding": {
			files: files("a.xml", `<?xml version="1.0" encoding="GBK"?>`+vocOf(vocObject("\xd4\xb2", "20", "10", "60", "50", ""))),
			want:  "a 圆 {20 10 60 50}",
		},
		"a bad number": {files: one(vocObject("cat", "1,5", "1", "9", "9", "")), refusal: `a.xml: line 2: <bndbox> has "1,5" for <xmin>`},
		"no box":       {files: one("<object><name>cat</name></object>"), refusal: "no <bndbox>"},
		"cut off":      {files: files("a.xml", "<annotation>"+vocCat), refusal: "not valid XML"},
		"two joined":   {files: files("a.xml", vocOf(vocCat)+vocOf(vocCat)), refusal: "for one image"},
		"too deep":     {files: one(strings.Repeat("<a>", 200)), refusal: "nest over"},
	})
	s, err := labelCase{files: one("<size><width>9</width><height>8</height></size>" + vocCat), source: Source{Classes: []string{"dog", "Cat"}}}.read(t)
	if err != nil || s.ByImage["a.jpg"].Objects[0].Class != 1 || !strings.Contains(summary(s), "says that it is 9 x 8") {
		t.Errorf("got %+v, %v", s, err)
	}
}

func FuzzVOC(f *testing.F) {
	read := func(r *reader, source text) error { return r.readVOC(source, r.onlyFile()) }
	fuzzLabels(f, read, vocOf(vocCat), vocOf("<filename>b.jpg</filename><size><width>9</width></size>"+vocRotated))
}
