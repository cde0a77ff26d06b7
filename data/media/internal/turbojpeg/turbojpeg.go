// Package turbojpeg reads and writes JPEG with libjpeg-turbo. The library is opened at run time, so that a build needs
// nothing but LibTorch; scripts/libtorch installs it beside that.
package turbojpeg

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

static void *(*create)(void);
static int (*decompress)(void *, const unsigned char *, unsigned long, unsigned char *, int, int, int, int, int);
static int (*compress)(void *, const unsigned char *, int, int, int, int, unsigned char **, unsigned long *, int, int, int);
static void *(*create_compressor)(void);
static unsigned long (*most_bytes)(int, int, int);
static int (*error_code)(void *);
static int (*destroy)(void *);

static int load(void) {
	void *library = dlopen("libturbojpeg.so.0", RTLD_LAZY);
	return library && (create = dlsym(library, "tjInitDecompress")) && (decompress = dlsym(library, "tjDecompress2")) &&
		(create_compressor = dlsym(library, "tjInitCompress")) && (compress = dlsym(library, "tjCompress2")) &&
		(most_bytes = dlsym(library, "tjBufSize")) && (error_code = dlsym(library, "tjGetErrorCode")) && (destroy = dlsym(library, "tjDestroy"));
}

static int decode(const unsigned char *jpeg, unsigned long size, unsigned char *pixels, int width, int height, int lenient) {
	enum { rgba = 7, stop_on_warning = 8192, limit_scans = 32768, only_a_warning = 0 };
	void *handle = create();
	if (!handle) return 0;
	int flags = lenient ? limit_scans : limit_scans | stop_on_warning;
	int decoded = decompress(handle, jpeg, size, pixels, width, 0, height, rgba, flags) == 0 || (lenient && error_code(handle) == only_a_warning);
	destroy(handle);
	return decoded;
}

enum { chroma_420 = 2 };

static unsigned long room_for(int width, int height) { return most_bytes(width, height, chroma_420); }

static unsigned long encode(const unsigned char *pixels, int width, int stride, int height, int quality, unsigned char *jpeg) {
	enum { rgba = 7, no_realloc = 1024 };
	void *handle = create_compressor();
	if (!handle) return 0;
	unsigned long size = room_for(width, height);
	int failed = compress(handle, pixels, width, stride, height, rgba, &jpeg, &size, chroma_420, quality, no_realloc);
	destroy(handle);
	return failed ? 0 : size;
}
*/
import "C"

import (
	"image"
	"sync"
)

// Installed reports whether the library was found.
var Installed = sync.OnceValue(func() bool { return C.load() != 0 })

// Decode takes a JPEG and its size, or a half, a quarter or an eighth of that, rounded up.
// It is nil without the library, for CMYK, and for a file with any flaw.
func Decode(jpeg []byte, size image.Point) *image.NRGBA { return decode(jpeg, size, 0) }

// Salvage is Decode that goes on past flaws, as viewers do. What the file lacks is mid-grey or transparent.
func Salvage(jpeg []byte, size image.Point) *image.NRGBA { return decode(jpeg, size, 1) }

func decode(jpeg []byte, size image.Point, lenient C.int) *image.NRGBA {
	if !Installed() {
		return nil
	}
	decoded := image.NewNRGBA(image.Rectangle{Max: size})
	if C.decode((*C.uchar)(&jpeg[0]), C.ulong(len(jpeg)), (*C.uchar)(&decoded.Pix[0]), C.int(size.X), C.int(size.Y), lenient) == 0 {
		return nil
	}
	return decoded
}

// Encode is nil without the library.
func Encode(picture *image.NRGBA, quality int) []byte {
	if !Installed() {
		return nil
	}
	width, height := C.int(picture.Rect.Dx()), C.int(picture.Rect.Dy())
	jpeg := make([]byte, C.room_for(width, height))
	size := C.encode((*C.uchar)(&picture.Pix[0]), width, C.int(picture.Stride), height, C.int(quality), (*C.uchar)(&jpeg[0]))
	return append([]byte(nil), jpeg[:size]...)
}
