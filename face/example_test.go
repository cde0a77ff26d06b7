package face_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gridface/gridface/data/synthetic"
	"github.com/gridface/gridface/face"
)

// A tiny model of synthetic faces stands in for yours. They are crops already; for photos, leave Aligned out.
const modelPath = "../testdata/v1/model.safetensors"

func ExampleRecognizer_Verify() {
	recognizer, err := face.Open(modelPath, face.Options{Aligned: true})
	if err != nil {
		log.Fatal(err)
	}
	defer recognizer.Close()

	// Any image.Image will do; face.Decode reads one from a file's bytes.
	verdict, err := recognizer.Verify(context.Background(), synthetic.Face(1, 0, 0), synthetic.Face(1, 1, 0))
	if errors.Is(err, face.ErrNoFace) {
		fmt.Println("no face")
		return
	}
	fmt.Println(verdict.Outcome, err)
	// Output: different <nil>
}

func ExampleRecognizer_Identify() {
	ctx := context.Background()
	recognizer, err := face.Open(modelPath, face.Options{Aligned: true})
	if err != nil {
		log.Fatal(err)
	}
	defer recognizer.Close()
	people, err := recognizer.OpenGallery("../testdata/v1/gallery.db") // Enrol adds to it
	if err != nil {
		log.Print(err)
		return
	}

	identities, err := recognizer.Identify(ctx, people, synthetic.Face(1, 0, 0), face.Query{})
	for _, identity := range identities {
		fmt.Println(identity.Outcome, identity.Name)
	}
	fmt.Println(errors.Join(err, people.Close()))
	// Output:
	// known Ann
	// <nil>
}
