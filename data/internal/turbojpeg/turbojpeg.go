// Package turbojpeg decodes JPEG with libjpeg-turbo. The library is opened at run time, so that a build needs
// nothing but LibTorch; scripts/libtorch installs it beside that.
package turbojpeg

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

static void *(*create)(void);
static int (*decompress)(void *, const unsigned char *, unsigned long, unsigned char *, int, int, int, int, int);
static int (*destroy)(void *);

static int load(void) {
	void *library = dlopen("libturbojpeg.so.0", RTLD_LAZY);
	return library && (create = dlsym(library, "tjInitDecompress")) && (decompress = dlsym(library, "tjDecompress2")) &&
		(destroy = dlsym(library, "tjDestroy"));
}

static int decode(const unsigned char *jpeg, unsigned long size, unsigned char *pixels, int width, int height) {
	enum { rgba = 7, stop_on_warning = 8192, limit_scans = 32768 };
	void *handle = create();
	int decoded = handle && decompress(handle, jpeg, size, pixels, width, 0, height, rgba, stop_on_warning | limit_scans) == 0;
	if (handle) destroy(handle);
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
func Decode(jpeg []byte, width, height int) *image.NRGBA {
	if !Installed() {
		return nil
	}
	decoded := image.NewNRGBA(image.Rect(0, 0, width, height))
	if C.decode((*C.uchar)(&jpeg[0]), C.ulong(len(jpeg)), (*C.uchar)(&decoded.Pix[0]), C.int(width), C.int(height)) == 0 {
		return nil
	}
	return decoded
}
