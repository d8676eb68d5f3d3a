package dataset

import (
	"path/filepath"
	"slices"
	"testing"
)

type layoutCase struct {
	name  string
	files files
	// path is what --dataset names, inside the folder of the files.
	path          string
	want, warning string
}

func checkLayouts(t *testing.T, cases []layoutCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := load(filepath.Join(c.files.write(t), c.path), "")
			if err != nil {
				t.Fatal(err)
			}
			if found := summary(slices.Sorted(got.Images.Names()), got.Layout, got.Prompts); found != c.want {
				t.Errorf("found %s\nand not %s", found, c.want)
			}
			expectWarning(t, got.Layout.Warnings, c.warning)
		})
	}
}

func inside(folder string, f files) files {
	moved := files{}
	for name, text := range f {
		moved[folder+"/"+name] = text
	}
	return moved
}

func TestUltralyticsIndexes(t *testing.T) {
	const splits = "train: images/train\nval: images/val\n"
	yaml := func(text string) files { return ultralytics.with(files{"data.yaml": text}) }
	oneFolder := files{"images/a.jpg": "", "labels/a.txt": cat, "images/b.jpg": "", "labels/b.txt": dog}
	checkLayouts(t, []layoutCase{
		{"folders", yaml(splits + "test:\n" + names), "data.yaml", inUltralytics, ""},
		{"the root", yaml(splits + names), "", inUltralytics, ""},
		{"a lone folder in the root", inside("set", yaml(splits+names)), "", inUltralytics, ""},
		{"names as a map", yaml(splits + "names:\n  1: dog\n  0: cat\n"), "", inUltralytics, ""},
		{"names that look like other types", yaml(splits + "names: [no, 007]"), "",
			"images/train/a.jpg train 0:no; images/val/b.jpg val 1:007", ""},
		{"only nc", yaml(splits + "nc: 2"), "", "images/train/a.jpg train 0:class_0; images/val/b.jpg val 1:class_1", ""},
		{"only names", yaml(names), "", inUltralytics, ""},
		{"path to another folder", inside("sets/pets", ultralytics).with(files{"sets/pets.yaml": "path: pets\n" + splits + names}),
			"sets/pets.yaml", inUltralytics, ""},
		{"path from before a move", yaml("path: ../datasets/pets\n" + splits + names), "", inUltralytics, ""},
		{"another machine's folders", yaml("train: C:\\sets\\images\\train\nval: /content/set/images/val/\n" + names), "", inUltralytics, ""},
		{"lists of folders", yaml("train: [images/train, images/more]\nval:\n  - images/val\n" + names).
			with(files{"images/more/a.jpg": "", "labels/more/a.txt": dog}), "", "images/more/a.jpg train 1:dog; " + inUltralytics, ""},
		{"the index outranks folders' names", yaml("train: images/val\ntest: images/train\n" + names), "",
			"images/train/a.jpg test 0:cat; images/val/b.jpg train 1:dog", ""},
		{"lists", oneFolder.with(files{
			"data.yaml": "train: t.txt\nval: v.txt\n" + names, "t.txt": "./images/a.jpg\r\n\r\n", "v.txt": "images\\b.jpg",
			"images/c.jpg": "", "labels/c.txt": cat,
		}), "", "images/a.jpg train 0:cat; images/b.jpg val 1:dog", "left out: 1 image"},
		{"a list that leads outside", inside("set", yaml("train: t.txt\nval: images/val\n"+names)).
			with(files{"set/t.txt": "images/train/a.jpg\n../gone.jpg", "other.jpg": ""}), "set", inUltralytics, `such as "../gone.jpg"`},
		{"a subset of another name", yaml(splits + "night: night.txt\n" + names), "", inUltralytics, `a list for "night"`},
		{"a split that is not there", yaml(splits + "test: images/test\n" + names), "", inUltralytics, "test: images/test, which is not there"},
		{"an absent split is not taken for another", oneFolder.with(files{"data.yaml": "train: big/images\nval: images\n" + names}), "",
			"images/a.jpg val 0:cat; images/b.jpg val 1:dog", "train: big/images, which is not there"},
		{"a split without labels", yaml(splits + "test: images/test\n" + names).with(files{"images/test/c.jpg": ""}), "",
			"images/test/c.jpg test; " + inUltralytics, "have no labels"},
		{"kpt_shape", yaml(splits + names + "kpt_shape: [1, 2]").with(files{
			"labels/train/a.txt": "0 0.5 0.5 0.2 0.2 0.5 0.5", "labels/val/b.txt": "1 0.5 0.5 0.2 0.2 0.5 0.5",
		}), "", inUltralytics, ""},
		{"coco128", files{
			"coco128.yaml": "path: ../datasets/coco128\ntrain: images/train2017\nval: images/train2017\ntest: # none\n" + names,
			"LICENSE":      "", "README.txt": "Text", "labels/train2017.cache": "", "labels/train2017/.DS_Store": "",
			"images/train2017/9.jpg": "", "labels/train2017/9.txt": cat, "images/train2017/250.jpg": "", "labels/train2017/656.txt": dog,
		}, "", "images/train2017/250.jpg train val; images/train2017/9.jpg train val 0:cat", "2 images in both train and val"},
	})
}

func TestYOLOExports(t *testing.T) {
	roboflow := files{"train/images/a.jpg": "", "train/labels/a.txt": cat, "valid/images/a.jpg": "", "valid/labels/a.txt": dog}
	const roboflowIndex = "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'dog']\nroboflow:\n  version: 1\n"
	const inRoboflow = "train/images/a.jpg train 0:cat; valid/images/a.jpg val 1:dog"
	checkLayouts(t, []layoutCase{
		{"no index", ultralytics, "", "images/train/a.jpg train 0:0; images/val/b.jpg val 1:1", ""},
		{"Roboflow", roboflow.with(files{"data.yaml": roboflowIndex, "README.roboflow.txt": "Text"}), "", inRoboflow, ""},
		{"Roboflow inside another export", inside("v2", roboflow.with(files{"data.yaml": roboflowIndex})).
			with(files{"train/images/z.jpg": "", "train/labels/z.txt": cat}), "v2", inRoboflow, ""},
		{"Roboflow's darknet", files{
			"train/a.jpg": "", "train/a.txt": cat, "train/_darknet.labels": "cat\ndog",
			"valid/b.jpg": "", "valid/b.txt": dog, "valid/_darknet.labels": "cat\ndog",
		}, "", "train/a.jpg train 0:cat; valid/b.jpg val 1:dog", ""},
		{"CVAT's YOLO 1.1", files{
			"obj.data":  "classes = 2\ntrain = data/train.txt\nvalid = data/valid.txt\nnames = data/obj.names\nbackup = backup/\n",
			"obj.names": "cat\ndog\n", "train.txt": "data/obj_train_data/a.jpg\n", "valid.txt": "data/obj_valid_data/b.jpg\n",
			"obj_train_data/a.jpg": "", "obj_train_data/a.txt": cat, "obj_valid_data/b.jpg": "", "obj_valid_data/b.txt": dog,
		}, "", "obj_train_data/a.jpg train 0:cat; obj_valid_data/b.jpg val 1:dog", ""},
		{"CVAT's ultralytics", ultralytics.with(files{
			"data.yaml": "Train: train.txt\nValidation: val.txt\nnames:\n  0: cat\n  1: dog\npath: .\n",
			"train.txt": "data/images/train/a.jpg\n", "val.txt": "data/images/val/b.jpg\n",
		}), "", inUltralytics, ""},
		{"Label Studio", files{
			"classes.txt": "cat\ndog\n", "notes.json": `{"categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]}`,
			"images/1f-a.jpg": "", "labels/1f-a.txt": dog,
		}, "", "images/1f-a.jpg 1:dog", ""},
		{"a split that a run wrote into", roboflow.with(files{"classes.txt": "cat\ndog", "valid/.sambatch/lock": ""}), "", inRoboflow, ""},
		{"an earlier run's results", ultralytics.with(files{
			"classes.txt": "cat\ndog", "images/out/run.json": "{}", "images/out/.sambatch/lock": "", "images/out/labels/a.png": "",
		}), "", inUltralytics, ""},
	})
}

func TestCOCOExports(t *testing.T) {
	a, b := cocoOf("a.jpg", "cat"), cocoOf("b.jpg", "dog")
	official := files{
		"annotations/instances_train2017.json": a, "annotations/instances_val2017.json": b, "val2017/b.jpg": "",
		"annotations/person_keypoints_val2017.json": cocoOf("b.jpg", "cat"), "annotations/captions_val2017.json": `{"images": []}`,
	}
	checkLayouts(t, []layoutCase{
		{"official", official.with(files{"train2017/a.jpg": "", "test2017/c.jpg": ""}), "",
			"train2017/a.jpg train 0:cat; val2017/b.jpg val 1:dog", ""},
		{"official, with only val", official, "", "val2017/b.jpg val 1:dog", "instances_train2017.json has no folder of images"},
		{"Roboflow", files{
			"train/_annotations.coco.json": a, "train/a.jpg": "", "valid/_annotations.coco.json": cocoOf("a.jpg", "dog"), "valid/a.jpg": "",
		}, "", "train/a.jpg train 0:cat; valid/a.jpg val 1:dog", ""},
		{"CVAT", files{
			"annotations/instances_Train.json": a, "images/Train/a.jpg": "", "annotations/instances_Validation.json": b, "images/Validation/b.jpg": "",
		}, "", "images/Train/a.jpg train 0:cat; images/Validation/b.jpg val 1:dog", ""},
		{"CVAT, with no subsets", files{"annotations/instances_default.json": a, "images/default/a.jpg": ""}, "", "images/default/a.jpg 0:cat", ""},
		{"Label Studio", files{"result.json": cocoOf("../../media/upload/1/a.jpg", "cat"), "images/a.jpg": ""}, "", "images/a.jpg 0:cat", ""},
		{"one folder for all splits", files{"train.json": a, "val.json": b, "images/a.jpg": "", "images/b.jpg": "", "images/c.jpg": ""}, "",
			"images/a.jpg train 0:cat; images/b.jpg val 1:dog", "left out: 1 image"},
		{"one file for all splits", files{
			"images/train/a.jpg": "", "images/val/b.jpg": "", "images/val/c.jpg": "",
			"all.json": `{"categories": [{"id": 1, "name": "cat"}], "annotations": [{"id": 1, "image_id": 2, "category_id": 1, "bbox": [1, 1, 9, 9]}],
				"images": [{"id": 1, "file_name": "train/a.jpg"}, {"id": 2, "file_name": "val/b.jpg"}]}`,
		}, "", "images/train/a.jpg train; images/val/b.jpg val 0:cat", "left out: 1 image"},
	})
}

func TestVOCExports(t *testing.T) {
	a, b := vocOf("a.jpg", "dog"), vocOf("b.jpg", "cat")
	year := files{
		"JPEGImages/a.jpg": "", "Annotations/a.xml": a, "JPEGImages/b.jpg": "", "Annotations/b.xml": b,
		"ImageSets/Main/train.txt": "a\n", "ImageSets/Main/val.txt": "b\r\n",
	}
	devkit := inside("VOCdevkit/VOC2007", year.with(files{
		"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/train_train.txt": "a -1\n", "ImageSets/Main/train_val.txt": "b  1\n",
		"SegmentationClass/a.png": "",
	}))
	const inYear = "JPEGImages/a.jpg train 1:dog; JPEGImages/b.jpg val 0:cat"
	withoutTrain := year.with(files{"ImageSets/Main/trainval.txt": "a\nb\n"})
	delete(withoutTrain, "ImageSets/Main/train.txt")
	checkLayouts(t, []layoutCase{
		{"one year", devkit, "VOCdevkit/VOC2007", inYear, ""},
		{"VOCdevkit", devkit, "", "VOC2007/JPEGImages/a.jpg train 1:dog; VOC2007/JPEGImages/b.jpg val 0:cat", ""},
		{"two years", devkit.with(inside("VOCdevkit/VOC2012", files{
			"JPEGImages/a.jpg": "", "Annotations/a.xml": vocOf("a.jpg", "bird"), "ImageSets/Main/test.txt": "a",
		})), "VOCdevkit", "VOC2007/JPEGImages/a.jpg train 2:dog; VOC2007/JPEGImages/b.jpg val 1:cat; VOC2012/JPEGImages/a.jpg test 0:bird", ""},
		{"trainval and val", withoutTrain, "", "JPEGImages/a.jpg train 1:dog; JPEGImages/b.jpg train val 0:cat", "1 image in both train and val"},
		{"a listed image that is absent", year.with(files{"ImageSets/Main/val.txt": "b\ngone\n"}), "", inYear, `such as "gone"`},
		{"CVAT", year.with(files{"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ndog:1,2,3::\ncat:4,5,6::\n"}), "",
			"JPEGImages/a.jpg train 0:dog; JPEGImages/b.jpg val 1:cat", ""},
		{"Roboflow", files{"train/a.jpg": "", "train/a.xml": a, "valid/b.jpg": "", "valid/b.xml": b}, "",
			"train/a.jpg train 1:dog; valid/b.jpg val 0:cat", ""},
		{"Label Studio", files{"images/a.jpg": "", "Annotations/a.xml": a}, "", "images/a.jpg 0:dog", ""},
	})
}
