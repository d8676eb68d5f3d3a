// Package sambatch runs Segment Anything (SAM) on images, with Meta's results and without Python.
//
// [Open] loads a model. [Model.Run] takes many images through a pipeline whose stages overlap.
// For one image at a time, [Model.Embed] does the heavy work once, and [Model.Segment] then
// answers prompts quickly.
//
// A Model is safe for concurrent use, on the CPU or on every GPU of a machine. The package never
// prints or exits, and logs only to [Options.Logger].
//
// Coordinates are pixels of the upright image, counted from its top left corner.
package sambatch
