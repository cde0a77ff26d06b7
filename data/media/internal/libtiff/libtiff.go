// Package libtiff decodes TIFF with the library of that name, which is opened on first use, as turbojpeg's is.
package libtiff

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void *(*client_open)(const char *, const char *, void *, void *, void *, void *, void *, void *, void *, void *);
static int (*get_field)(void *, uint32_t, ...);
static int (*read_rgba)(void *, uint32_t, uint32_t, uint32_t *, int, int);
static void (*close_tiff)(void *);

static int load(void) {
	void *library = dlopen("libtiff.so.6", RTLD_LAZY);
	if (!library) library = dlopen("libtiff.so.5", RTLD_LAZY);
	void *(*on_error)(void *), *(*on_warning)(void *);
	if (!(library && (client_open = dlsym(library, "TIFFClientOpen")) && (get_field = dlsym(library, "TIFFGetField")) &&
		(read_rgba = dlsym(library, "TIFFReadRGBAImageOriented")) && (close_tiff = dlsym(library, "TIFFClose")) &&
		(on_error = dlsym(library, "TIFFSetErrorHandler")) && (on_warning = dlsym(library, "TIFFSetWarningHandler")))) return 0;
	on_error(NULL); // it would print
	on_warning(NULL);
	return 1;
}

typedef struct { const uint8_t *bytes; uint64_t size, at; } source;

static int64_t read_source(source *s, void *into, int64_t count) {
	if (s->at >= s->size) return 0;
	if ((uint64_t)count > s->size - s->at) count = s->size - s->at;
	memcpy(into, s->bytes + s->at, count);
	s->at += count;
	return count;
}

static uint64_t seek_source(source *s, uint64_t offset, int whence) {
	return s->at = offset + (whence == SEEK_CUR ? s->at : whence == SEEK_END ? s->size : 0);
}

static int64_t write_source(source *s, void *from, int64_t count) { return -1; }
static int close_source(source *s) { return 0; }
static uint64_t source_size(source *s) { return s->size; }

typedef struct { uint32_t width, height; uint16_t orientation; } header;

// Without pixels, it reads the size into h. With them, h must hold their size.
static int decode(const uint8_t *bytes, uint64_t size, header *h, uint32_t *pixels) {
	enum { width_tag = 256, height_tag = 257, orientation_tag = 274, stop_on_error = 1 };
	source s = {bytes, size, 0};
	void *tiff = client_open("", "rm", &s, read_source, write_source, seek_source, close_source, source_size, NULL, NULL);
	if (!tiff) return 0;
	if (!get_field(tiff, orientation_tag, &h->orientation)) h->orientation = 1;
	// It cannot transpose. Asked for the file's own orientation, it leaves the pixels as they are stored.
	int ok = pixels ? read_rgba(tiff, h->width, h->height, pixels, h->orientation, stop_on_error)
		: get_field(tiff, width_tag, &h->width) && get_field(tiff, height_tag, &h->height);
	close_tiff(tiff);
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

var errUnreadable = errors.New("libtiff cannot read it, or its samples are not whole numbers of 1, 2, 4, 8 or 16 bits")

// Size reads the first page's header.
func Size(tiff []byte) (image.Point, error) {
	var header C.header
	if C.decode((*C.uint8_t)(&tiff[0]), C.uint64_t(len(tiff)), &header, nil) == 0 {
		return image.Point{}, errUnreadable
	}
	return image.Pt(int(header.width), int(header.height)), nil
}

// Decode returns the first page, whose size is known, as it is stored, and its EXIF orientation.
func Decode(tiff []byte, size image.Point) (page *image.NRGBA, orientation int, err error) {
	page = image.NewNRGBA(image.Rectangle{Max: size})
	header := C.header{width: C.uint32_t(size.X), height: C.uint32_t(size.Y)}
	if C.decode((*C.uint8_t)(&tiff[0]), C.uint64_t(len(tiff)), &header, (*C.uint32_t)(unsafe.Pointer(&page.Pix[0]))) == 0 {
		return nil, 0, errUnreadable
	}
	return page, int(header.orientation), nil
}
