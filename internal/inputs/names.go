package inputs

import (
	"path"
	"slices"
	"strings"
)

// extensions includes JPEG XL, which cannot be read, so that such files fail by name.
var extensions = strings.Fields(`.jpg .jpeg .jpe .jfif .jif .mpo .png .apng .webp .tif .tiff .btf .tf8 .tf2 .bmp .dib .gif
	.heic .heif .hif .avif .jxl`)

// otherExtensions are of pictures that cannot be read: from scanners and editors, cameras, microscopes and maps.
var otherExtensions = strings.Fields(`.pbm .pgm .ppm .pnm .pam .pfm .jp2 .j2k .j2c .jpc .jpf .jpx .jxr .wdp .tga .pcx .sgi .ras
	.qoi .dds .exr .hdr .psd .psb .xcf .ico
	.dng .cr2 .cr3 .crw .nef .nrw .arw .orf .rw2 .raf .pef .srw .x3f .raw
	.dcm .dicom .nii .nrrd .mha .mrc .czi .nd2 .lif .lsm .oib .oir .vsi .svs .ndpi .scn .mrxs .qptiff .dm3 .dm4 .fits .fit
	.ecw .sid .ntf .nitf .gtiff .geotiff`)

// HasImageName goes by the extension.
func HasImageName(name string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

func hasOtherImageName(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".gz")
	return slices.Contains(otherExtensions, path.Ext(name))
}

// IsLitter reports whether a path is hidden, or was left by macOS or a NAS.
func IsLitter(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return strings.HasPrefix(part, ".") && part != "." && part != ".." || part == "__MACOSX" || part == "@eaDir"
	})
}
