// Package turbojpeg decodes JPEG with libjpeg-turbo. The library is opened at run time, so that a build needs
// nothing but LibTorch; scripts/libtorch installs it beside that.
package turbojpeg

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

static void *(*create)(void);
static int (*decompress)(void *, const unsigned char *, unsigned long, unsigned char *, int, int, int, int, int);
static int (*error_code)(void *);
static int (*destroy)(void *);

static int load(void) {
	void *library = dlopen("libturbojpeg.so.0", RTLD_LAZY);
	return library && (create = dlsym(library, "tjInitDecompress")) && (decompress = dlsym(library, "tjDecompress2")) &&
		(error_code = dlsym(library, "tjGetErrorCode")) && (destroy = dlsym(library, "tjDestroy"));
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
*/
import "C"

import (
	"image"
	"sync"
)

// Installed reports whether the library was found.
var Installed = sync.OnceValue(func() bool { return C.load() != 0 })

// Decode takes a JPEG of a known size. It is nil without the library, for CMYK, and for a file with any flaw.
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
