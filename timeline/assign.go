package timeline

import (
	"fmt"
	"reflect"
	"strings"
)

// assign copies a generically decoded Avro value into target, and passes over the fields that target lacks.
// The Avro library's own decoding into structs wants every field, and Hudi adds some with each release.
func assign(target reflect.Value, value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		return assignFields(target, value)
	case []any:
		if target.Kind() != reflect.Slice {
			break
		}
		target.Set(reflect.MakeSlice(target.Type(), len(value), len(value)))
		for i, item := range value {
			if err := assign(target.Index(i), item); err != nil {
				return err
			}
		}
		return nil
	default:
		if source := reflect.ValueOf(value); source.Kind() == target.Kind() || source.CanInt() && target.CanInt() {
			if source.CanConvert(target.Type()) {
				target.Set(source.Convert(target.Type()))
				return nil
			}
		}
	}
	return fmt.Errorf("a %T stands where a %s should", value, target.Type())
}

func assignFields(target reflect.Value, fields map[string]any) error {
	switch kind := target.Type(); kind.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(kind.Elem()))
		return assignFields(target.Elem(), fields)
	case reflect.Map:
		target.Set(reflect.MakeMapWithSize(kind, len(fields)))
		for key, value := range fields {
			item := reflect.New(kind.Elem()).Elem()
			if err := assign(item, value); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(key), item)
		}
	case reflect.Struct:
		for i := range kind.NumField() {
			name, _, _ := strings.Cut(kind.Field(i).Tag.Get("avro"), ",")
			if err := assign(target.Field(i), fields[name]); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	default:
		return fmt.Errorf("a record stands where a %s should", kind)
	}
	return nil
}
