// Package libjxl decodes JPEG XL with the library of that name, which is opened on first use, as turbojpeg's is.
package libjxl

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

// JxlBasicInfo, JxlPixelFormat and JxlColorEncoding, which are the same in each version that load opens.
typedef struct {
	uint32_t have_container, width, height, bits, exponent_bits, tone_mapping[4];
	uint32_t original_profile, have_preview, have_animation, orientation, colour_channels, rest[64];
} basic_info;
typedef struct { uint32_t channels; int type, endianness; size_t align; } pixel_format;
typedef struct { int space, white; double white_xy[2]; int primaries; double primaries_xy[6]; int transfer; double gamma; int intent; } colour_encoding;

static void *(*create)(void *);
static int (*subscribe)(void *, int);
static int (*set_input)(void *, const uint8_t *, size_t);
static int (*process)(void *);
static int (*get_info)(void *, basic_info *);
static int (*prefer_colours)(void *, const colour_encoding *);
static int (*set_output)(void *, const pixel_format *, void *, size_t);
static void (*destroy)(void *);

static int load(void) {
	void *library = NULL;
	for (int minor = 12; minor >= 7 && !library; minor--) {
		char name[32];
		snprintf(name, sizeof name, "libjxl.so.0.%d", minor);
		library = dlopen(name, RTLD_LAZY);
	}
	return library && (create = dlsym(library, "JxlDecoderCreate")) && (subscribe = dlsym(library, "JxlDecoderSubscribeEvents")) &&
		(set_input = dlsym(library, "JxlDecoderSetInput")) && (process = dlsym(library, "JxlDecoderProcessInput")) &&
		(get_info = dlsym(library, "JxlDecoderGetBasicInfo")) && (prefer_colours = dlsym(library, "JxlDecoderSetPreferredColorProfile")) &&
		(set_output = dlsym(library, "JxlDecoderSetImageOutBuffer")) && (destroy = dlsym(library, "JxlDecoderDestroy"));
}

enum { success = 0, needs_output = 5, has_info = 0x40, has_colours = 0x100, has_image = 0x1000 };

static int read_pixels(void *decoder, const basic_info *info, void *pixels, size_t room) {
	enum { uint8 = 2, uint16 = 3, big_endian = 2, rgb = 0, grey = 1, d65 = 1, srgb_primaries = 1, srgb_curve = 13 };
	if (process(decoder) != has_colours) return 0;
	if (!info->original_profile) { // a lossy file may otherwise give linear light
		colour_encoding srgb = {.space = info->colour_channels == 1 ? grey : rgb, .white = d65, .primaries = srgb_primaries, .transfer = srgb_curve};
		if (prefer_colours(decoder, &srgb) != success) return 0;
	}
	pixel_format format = {4, info->bits > 8 ? uint16 : uint8, big_endian, 0};
	return process(decoder) == needs_output && set_output(decoder, &format, pixels, room) == success && process(decoder) == has_image;
}

// Without pixels, it reads only the header.
static int decode(const uint8_t *bytes, size_t size, basic_info *info, void *pixels, size_t room) {
	void *decoder = create(NULL);
	if (!decoder) return 0;
	int ok = subscribe(decoder, has_info | has_colours | has_image) == success && set_input(decoder, bytes, size) == success &&
		process(decoder) == has_info && get_info(decoder, info) == success;
	if (ok && pixels) ok = read_pixels(decoder, info, pixels, room);
	destroy(decoder);
	return ok;
}
*/
import "C"

import (
	"errors"
	"image"
	"sync"
	"unsafe"
)

// Installed reports whether the library was found. The other functions need it.
var Installed = sync.OnceValue(func() bool { return C.load() != 0 })

func decode(jxl, pixels []byte) (info C.basic_info, err error) {
	if C.decode((*C.uint8_t)(&jxl[0]), C.size_t(len(jxl)), &info, unsafe.Pointer(unsafe.SliceData(pixels)), C.size_t(len(pixels))) == 0 {
		return info, errors.New("libjxl cannot read it")
	}
	return info, nil
}

// Size reads the header.
func Size(jxl []byte) (image.Point, error) {
	info, err := decode(jxl, nil)
	return image.Pt(int(info.width), int(info.height)), err
}

// Decode returns the first frame, upright.
func Decode(jxl []byte) (image.Image, error) {
	info, err := decode(jxl, nil)
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, int(info.width), int(info.height))
	if info.bits > 8 {
		frame := image.NewNRGBA64(bounds)
		_, err = decode(jxl, frame.Pix)
		return frame, err
	}
	frame := image.NewNRGBA(bounds)
	_, err = decode(jxl, frame.Pix)
	return frame, err
}
