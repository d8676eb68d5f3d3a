package arch

// Part is what is wanted of a checkpoint.
type Part struct{ encoder, decoder bool }

// The parts. A decoder alone may come from a relative of SAM, such as MobileSAM.
var (
	Whole       = Part{encoder: true, decoder: true}
	EncoderOnly = Part{encoder: true}
	DecoderOnly = Part{decoder: true}
)

// Repositories holds where each of Published is on Hugging Face.
var Repositories = map[string]string{
	"vit_b": "facebook/sam-vit-base", "vit_l": "facebook/sam-vit-large", "vit_h": "facebook/sam-vit-huge",
}

// PublishedAs returns the name of one of Repositories, and "" for any other model.
func PublishedAs(model string) string {
	for name, repository := range Repositories {
		if repository == model {
			return name
		}
	}
	return ""
}
