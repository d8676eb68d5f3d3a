package weights

import (
	"archive/zip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path"
	"strings"
)

// maxPickleBytes is a thousand times what ViT-H needs.
const maxPickleBytes = 64 << 20

var torchTypes = map[global]valueType{
	"torch.DoubleStorage": float64Type, "torch.FloatStorage": float32Type,
	"torch.HalfStorage": float16Type, "torch.BFloat16Storage": bfloat16Type,
}

// wrapperKeys are where training code keeps the model, beside the optimiser and the like.
var wrapperKeys = []string{"model", "model_state", "state_dict", "model_state_dict", "sam", "net"}

// torchZip is an archive of FOLDER/data.pkl, which describes the tensors, and FOLDER/data/KEY for each storage.
type torchZip struct {
	file    io.ReaderAt
	size    int64
	folder  string
	entries map[string]*zip.File
}

func readTorchZip(file io.ReaderAt, size int64) (map[string]tensor, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("the file is truncated or damaged: its %d bytes start a zip archive but do not finish it; %s", size, downloadAgain)
	}
	z := torchZip{file: file, size: size, entries: map[string]*zip.File{}}
	for _, entry := range archive.File {
		z.entries[entry.Name] = entry
		if folder, name := path.Split(entry.Name); name == "data.pkl" && strings.Count(folder, "/") <= 1 {
			z.folder = folder
		}
	}
	if order, err := z.readEntry("byteorder"); err == nil && string(order) != "little" {
		return nil, errors.New("it was saved on a big-endian machine; convert it to safetensors")
	}
	if z.entries[z.folder+"data.pkl"] == nil {
		return nil, errors.New("this zip archive has no data.pkl, so it is no PyTorch checkpoint; unpack it and name the checkpoint inside")
	}
	program, err := z.readEntry("data.pkl")
	var root any
	if err == nil {
		root, err = unpickle(program)
	}
	if err != nil {
		return nil, fmt.Errorf("its data.pkl is damaged (%w); %s", err, downloadAgain)
	}
	return z.tensors(root)
}

func (z *torchZip) readEntry(name string) ([]byte, error) {
	entry := z.entries[z.folder+name]
	if entry == nil || entry.UncompressedSize64 > maxPickleBytes {
		return nil, fmt.Errorf("%s is missing or over %d MiB", name, maxPickleBytes>>20)
	}
	reader, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// stateDict looks through wrappers, to a bounded depth because a pickle can contain itself.
func stateDict(root any) *object {
	dict, _ := root.(*object)
	for range 3 {
		for _, key := range wrapperKeys {
			if inner, ok := dict.entry(key).(*object); ok {
				dict = inner
			}
		}
	}
	return dict
}

func (z *torchZip) tensors(root any) (map[string]tensor, error) {
	tensors := map[string]tensor{}
	if dict := stateDict(root); dict != nil {
		for name, value := range dict.entries {
			t, isTensor, err := z.tensor(value)
			if err != nil {
				return nil, fmt.Errorf("tensor %s is damaged: %w; %s", name, err, downloadAgain)
			}
			if isTensor {
				tensors[name] = t
			}
		}
	}
	if len(tensors) == 0 {
		return nil, errors.New("it holds no dictionary of tensors; save it with torch.save(model.state_dict(), path)")
	}
	return tensors, nil
}

// tensor recognises the call that torch.load would make: _rebuild_tensor_v2(storage, offset, shape, strides, ...).
func (z *torchZip) tensor(value any) (t tensor, isTensor bool, err error) {
	call, _ := value.(*object)
	if call.isCallTo("torch._utils._rebuild_parameter") && len(call.arguments) > 0 {
		call, _ = call.arguments[0].(*object)
	}
	if !call.isCallTo("torch._utils._rebuild_tensor") {
		return t, false, nil
	}
	malformed := errors.New("its description is malformed")
	if len(call.arguments) < 4 {
		return t, true, malformed
	}
	id, _ := call.arguments[0].(persistentID)
	offset, hasOffset := call.arguments[1].(int64)
	shape, hasShape := integers(call.arguments[2])
	strides, hasStrides := integers(call.arguments[3])
	if len(id) < 3 || !hasOffset || !hasShape || !hasStrides {
		return t, true, malformed
	}
	class, _ := id[1].(global)
	key, _ := id[2].(string)
	s, err := z.storage(class, key)
	if err != nil {
		return t, true, err
	}
	t, err = newTensor(s, offset, shape, strides)
	return t, true, err
}

func integers(value any) ([]int, bool) {
	items, ok := value.(tuple)
	numbers := make([]int, len(items))
	for i, item := range items {
		number, isNumber := item.(int64)
		numbers[i], ok = int(number), ok && isNumber
	}
	return numbers, ok
}

func (z *torchZip) storage(class global, key string) (storage, error) {
	entry := z.entries[z.folder+"data/"+key]
	if entry == nil {
		return storage{}, errors.New("its data is not in the archive")
	}
	if entry.Method != zip.Store {
		return storage{}, errors.New("its data is compressed, which torch.save never does")
	}
	start, err := entry.DataOffset()
	if err != nil || entry.UncompressedSize64 > uint64(max(0, z.size-start)) {
		return storage{}, errors.New("its data runs past the end of the file")
	}
	s := storage{valueType: torchTypes[class], bytes: int64(entry.UncompressedSize64)}
	if s.size == 0 {
		s.name = string(class)
	}
	s.readAt = func(dst []byte, offset int64) error {
		if _, err := z.file.ReadAt(dst, start+offset); err != nil {
			return err
		}
		// PyTorch can be told to leave the checksum at zero.
		if int64(len(dst)) == s.bytes && entry.CRC32 != 0 && crc32.ChecksumIEEE(dst) != entry.CRC32 {
			return errors.New("its checksum is wrong, so the file is damaged")
		}
		return nil
	}
	return s, nil
}
