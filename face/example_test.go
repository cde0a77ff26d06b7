package face_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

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
	if errors.Is(err, face.ErrNoFace) || errors.Is(err, face.ErrPoorFace) {
		fmt.Println("ask for another photo:", verdict.Cause)
		return
	}
	fmt.Println(verdict.Outcome, err)
	// Output: different <nil>
}

func ExampleRecognizer_Identify() {
	content, err := os.ReadFile("../testdata/v2/faces/synthetic-0-1/1.png")
	if err != nil {
		log.Fatal(err)
	}
	photo, err := face.Decode(content)
	if err != nil {
		log.Fatal(err)
	}
	recognizer, err := face.Open("../testdata/v2/model.safetensors", face.Options{Aligned: true})
	if err != nil {
		log.Fatal(err)
	}
	defer recognizer.Close()
	people, err := recognizer.OpenGallery("../testdata/v2/gallery.db") // Enrol adds to it
	if err != nil {
		log.Print(err)
		return
	}

	identities, err := recognizer.Identify(context.Background(), people, photo, face.Query{})
	for _, identity := range identities {
		fmt.Println(identity.Outcome, identity.Name)
	}
	fmt.Println(errors.Join(err, people.Close()))
	// Output:
	// known Ann
	// <nil>
}
