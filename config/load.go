package config

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"

	defaults "github.com/gridface/gridface"
	"github.com/gridface/gridface/internal/textfile"
)

//go:embed recipes/*.yaml
var recipes embed.FS

// Sources are the layers above config.yaml, from the weakest to the strongest. The environment follows File.
type Sources struct {
	Recipe  string
	Base    *Architecture // of the model to fine-tune, which also brings in the finetune sections
	Teacher *Architecture // of the model to learn from
	Stored  *Stored       // of the run to continue, which replace all before them
	File    string
	Set     []string // key=value
}

// Stored is what a run began under.
type Stored struct {
	Settings *Settings
	Recipe   string // empty if the run does not say
}

// Recipes lists the names of the recipes.
func Recipes() (names []string) {
	entries, _ := recipes.ReadDir("recipes") // embedded
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".yaml"))
	}
	return names
}

// Load layers the sources and checks the result.
func Load(sources Sources) (*Settings, error) {
	l := layers{Viper: viper.New(), finetuning: sources.Base != nil}
	if err := l.mergeAll(sources); err != nil {
		return nil, err
	}
	return l.decode()
}

// Defaults is config.yaml alone.
func Defaults() (*Settings, error) {
	l := layers{Viper: viper.New()}
	if err := l.merge("config.yaml", defaults.YAML); err != nil {
		return nil, err
	}
	return l.decode()
}

func (l *layers) decode() (*Settings, error) {
	var settings Settings
	err := l.Unmarshal(&settings, func(c *mapstructure.DecoderConfig) {
		c.TagName = "json"
		c.Squash = true
		c.DecodeHook = mapstructure.ComposeDecodeHookFunc(asTyped)
	})
	if err != nil {
		return nil, fmt.Errorf("settings: %s", strings.TrimPrefix(err.Error(), "decoding failed due to the following error(s):\n\n"))
	}
	return &settings, settings.Check()
}

type layers struct {
	*viper.Viper
	finetuning bool
	known      []string
}

func (l *layers) mergeAll(sources Sources) error {
	if err := l.merge("config.yaml", defaults.YAML); err != nil {
		return err
	}
	name := sources.RecipeName()
	recipe, err := recipes.ReadFile("recipes/" + name + ".yaml")
	if err != nil {
		return fmt.Errorf("unknown recipe %q: choose from %s", sources.Recipe, strings.Join(Recipes(), ", "))
	}
	if err := l.merge("recipe "+name, recipe); err != nil {
		return err
	}
	if sources.Base != nil {
		l.inherit(*sources.Base)
	}
	if sources.Teacher != nil {
		l.Set("backbone.features", sources.Teacher.Backbone.Features)
	}
	if sources.Stored != nil {
		if sources.Recipe == "" {
			name = "" // so the run's own is meant
		}
		if err := l.restore(*sources.Stored, name); err != nil {
			return err
		}
	}
	if sources.File != "" {
		text, err := textfile.Read(sources.File)
		if err != nil {
			return err
		}
		if err := l.merge(sources.File, []byte(text)); err != nil {
			return err
		}
	}
	if err := l.readEnvironment(); err != nil {
		return err
	}
	for _, assignment := range sources.Set {
		key, value, found := strings.Cut(assignment, "=")
		if !found {
			return fmt.Errorf("--set %s: write key=value", assignment)
		}
		key = strings.ToLower(strings.TrimSpace(key))
		if !slices.Contains(l.known, key) {
			return fmt.Errorf("--set: %w", unknown(key, l.known))
		}
		l.Set(key, strings.TrimSpace(value))
	}
	return nil
}

// RecipeName is the recipe that was given, or else the one that suits the teacher or the base model.
func (s Sources) RecipeName() string {
	name := cmp.Or(strings.ToLower(s.Recipe), s.usualRecipe())
	if name == "video" && s.Base != nil && isStrong(s.Base.Backbone.Name) {
		return "adapt-video"
	}
	return name
}

func (s Sources) usualRecipe() string {
	switch {
	case s.Teacher != nil:
		return "distil"
	case s.Base == nil:
		return "small"
	case s.Base.Aggregator.Name == "paper":
		return "iagg-paper"
	case s.Base.Aggregator.Name != "mean":
		return "video"
	case isStrong(s.Base.Backbone.Name):
		return "adapt"
	}
	return "small"
}

// isStrong goes by the backbones that are imported, or trained on millions of photos.
func isStrong(backbone string) bool {
	return slices.Contains([]string{ONNX, TorchScript, "mobilefacenet"}, backbone) || regexp.MustCompile(`^(iresnet|ir)\d+$`).MatchString(backbone)
}

// merge adds a YAML document. The first one defines the keys.
func (l *layers) merge(source string, yaml []byte) error {
	layer := viper.New()
	layer.SetConfigType("yaml")
	if err := layer.ReadConfig(bytes.NewReader(yaml)); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	keys := slices.Sorted(slices.Values(layer.AllKeys()))
	if l.known == nil {
		l.known = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return strings.HasPrefix(key, "finetune.") })
	}
	overrides := map[string]any{}
	for _, written := range keys {
		key, forFinetuning := strings.CutPrefix(written, "finetune.")
		value := layer.Get(written)
		switch {
		case value == nil && (key == "finetune" || slices.ContainsFunc(l.known, func(k string) bool { return strings.HasPrefix(k, key+".") })):
			// A section whose lines are all commented out.
		case !slices.Contains(l.known, key):
			return fmt.Errorf("%s: %w", source, unknown(key, l.known))
		case value == nil:
			return fmt.Errorf("%s: %s has no value", source, written)
		case !forFinetuning:
			l.Set(key, value)
		case l.finetuning:
			overrides[key] = value
		}
	}
	for key, value := range overrides {
		l.Set(key, value)
	}
	return nil
}

// inherit takes the modules that the base model has. Those that it lacks are added only if asked for.
func (l *layers) inherit(base Architecture) {
	for key, value := range Flatten(base) {
		isUnused := base.Aggregator.Name == "mean" && strings.HasPrefix(key, "aggregator.") ||
			base.Rectifier.Grid == 0 && strings.HasPrefix(key, "rectifier.") && key != "rectifier.grid"
		if !isUnused {
			l.Set(key, value)
		}
	}
}

// restore puts a run's own settings in place of today's defaults and recipe, whose values may have changed since it began.
func (l *layers) restore(stored Stored, givenRecipe string) error {
	if givenRecipe != "" && stored.Recipe != "" && givenRecipe != stored.Recipe {
		return fmt.Errorf("the run began with the recipe %s, not %s: leave --recipe out to continue it, choose another --out, or replace it with --force",
			stored.Recipe, givenRecipe)
	}
	for key, value := range Flatten(stored.Settings) {
		// Where the run does not name its recipe, another one shows as a difference in the networks.
		tellsRecipe := givenRecipe != "" && stored.Recipe == "" && (key == "backbone.name" || key == "aggregator.name")
		if value != nil && !tellsRecipe {
			l.Set(key, value)
		}
	}
	return nil
}

func (l *layers) readEnvironment() error {
	const prefix = "GRIDFACE_"
	keys := map[string]string{}
	for _, key := range l.known {
		keys[prefix+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))] = key
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if key, found := keys[name]; found {
			l.Set(key, value)
		} else if names := slices.Sorted(maps.Keys(keys)); strings.HasPrefix(name, prefix) && levenshtein.ComputeDistance(name, nearest(name, names)) <= 2 {
			// Others may be the user's own, such as a path to this program.
			return fmt.Errorf("environment: %w", unknown(name, names))
		}
	}
	return nil
}

func unknown(key string, known []string) error {
	return fmt.Errorf("unknown setting %s; did you mean %s?", key, nearest(key, known))
}

func nearest(key string, known []string) string {
	distance := func(candidate string) int {
		if strings.HasSuffix(candidate, "."+key) && strings.Count(candidate, ".") == 1 {
			return 0 // the section was left out
		}
		return levenshtein.ComputeDistance(key, candidate)
	}
	return slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
}

// asTyped accepts values as people type them, and refuses those that weak decoding would silently change.
func asTyped(from, to reflect.Value) (any, error) {
	value := from.Interface()
	text, isText := value.(string)
	switch {
	case to.Type() == reflect.TypeFor[Levels]():
		return ParseLevels(fmt.Sprint(value))
	case to.Kind() == reflect.Slice && isText:
		return listItems(text), nil
	case to.Kind() == reflect.Bool && isText:
		if meaning, found := map[string]bool{"yes": true, "on": true, "no": false, "off": false}[strings.ToLower(text)]; found {
			return meaning, nil
		}
	case to.CanInt() || to.CanUint() || to.CanFloat():
		var number float64
		if _, err := fmt.Sscanf(fmt.Sprintln(value), "%g\n", &number); err != nil || math.IsInf(number, 0) || math.IsNaN(number) {
			return nil, fmt.Errorf("must be a number, not %q", fmt.Sprint(value))
		}
		if !to.CanFloat() && (number != math.Trunc(number) || math.Abs(number) > 1<<53 || to.CanUint() && number < 0) {
			return nil, fmt.Errorf("must be a whole number from 0 to 2⁵³, not %v", value)
		}
		return number, nil
	}
	return value, nil
}

// Flatten lists settings, or a part of them, by dotted key.
func Flatten(settings any) map[string]any {
	text, _ := json.Marshal(settings) // plain, finite values
	tree := viper.New()
	tree.SetConfigType("json")
	_ = tree.ReadConfig(bytes.NewReader(text)) // just written
	flat := map[string]any{}
	for _, key := range tree.AllKeys() {
		flat[key] = tree.Get(key)
	}
	return flat
}

// Differences describes each key whose value differs, unless ignored says that it may.
func Differences(before, after any, ignored func(key string) bool) (lines []string) {
	old, now := Flatten(before), Flatten(after)
	for _, key := range slices.Sorted(maps.Keys(old)) {
		if fmt.Sprint(old[key]) != fmt.Sprint(now[key]) && !ignored(key) {
			lines = append(lines, fmt.Sprintf("%s was %v and is now %v", key, old[key], now[key]))
		}
	}
	return lines
}
