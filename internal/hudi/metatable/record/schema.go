package record

import (
	"fmt"
	"strings"

	"github.com/hudictl/hudictl/internal/format/config"
	"github.com/hudictl/hudictl/internal/format/schema"
)

// javaString makes Java decode a string as one, which its generated classes count on.
const javaString = `{"type":"string","avro.java.string":"String"}`

// DefaultSchema returns the schema of the oldest release that writes a table version, for a metadata table with no
// block to take one from. Every later release reads it.
func DefaultSchema(tableVersion config.Version) string {
	var fields []string
	for _, name := range schema.MetaColumns {
		fields = append(fields, optional(name, `"string"`))
	}
	fileInfo := recordOf("HoodieMetadataFileInfo", required("size", `"long"`), required("isDeleted", `"boolean"`))
	location := []string{
		optional("partitionName", javaString), optional("fileIdHighBits", `"long"`), optional("fileIdLowBits", `"long"`),
		optional("fileIndex", `"int"`), optional("fileId", javaString), optional("instantTime", `"long"`),
		`{"name":"fileIdEncoding","type":"int","default":0}`,
	}
	if tableVersion.HasSecondaryIndexes() {
		location = append(location, optional("position", `"long"`))
	}
	fields = append(fields,
		required("key", javaString), required("type", `"int"`),
		required("filesystemMetadata", `["null",{"type":"map","values":`+fileInfo+`,"avro.java.string":"String"}]`),
		optional("BloomFilterMetadata", recordOf("HoodieMetadataBloomFilter", required("type", javaString),
			required("timestamp", javaString), required("bloomFilter", `"bytes"`), required("isDeleted", `"boolean"`))),
		optional("ColumnStatsMetadata", statsSchema(tableVersion)),
		optional("recordIndexMetadata", recordOf("HoodieRecordIndexInfo", location...)))
	if tableVersion.HasSecondaryIndexes() {
		info := recordOf("HoodieSecondaryIndexInfo", required("isDeleted", `"boolean"`))
		fields = append(fields, optional("SecondaryIndexMetadata", info))
	}
	return `{"namespace":"` + namespace + `",` + recordOf("HoodieMetadataRecord", fields...)[1:]
}

func statsSchema(tableVersion config.Version) string {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`
	wrapped := []string{
		Boolean: `"boolean"`, Int: `"int"`, Long: `"long"`, Float: `"float"`, Double: `"double"`, Bytes: `"bytes"`,
		String: javaString, Date: `"int"`, TimeMicros: `{"type":"long","logicalType":"time-micros"}`,
		TimestampMicros: `"long"`, LocalDate: `"int"`, Decimal: fmt.Sprintf(decimal, WrappedPrecision, WrappedScale),
	}
	if !tableVersion.HasSecondaryIndexes() {
		wrapped = wrapped[:LocalDate]
	}
	var defined, named []string
	for wrapper := Boolean; int(wrapper) < len(wrapped); wrapper++ {
		defined = append(defined, recordOf(wrapperNames[wrapper], required("value", wrapped[wrapper])))
		named = append(named, `"`+wrapperNames[wrapper]+`"`)
	}
	var later []string
	if tableVersion.HasSecondaryIndexes() {
		later = append(later, `{"name":"isTightBound","type":"boolean","default":false}`)
	}
	if tableVersion.HasTypedStats() {
		items := `{"type":"array","items":["null",` + strings.Join(named, ",") + `]}`
		defined = append(defined, recordOf("ArrayWrapper", optional("wrappedValues", items)))
		named = append(named, `"ArrayWrapper"`)
		later = append(later, optional("valueType",
			recordOf("HoodieValueTypeInfo", required("typeOrdinal", `"int"`), optional("additionalInfo", javaString))))
	}
	return recordOf("HoodieMetadataColumnStats", append([]string{
		optional("fileName", javaString), optional("columnName", javaString),
		optional("minValue", defined...), optional("maxValue", named...),
		optional("valueCount", `"long"`), optional("nullCount", `"long"`), optional("totalSize", `"long"`),
		optional("totalUncompressedSize", `"long"`), required("isDeleted", `"boolean"`),
	}, later...)...)
}

func recordOf(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func required(name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s}`, name, avroType)
}

func optional(name string, branches ...string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null}`, name, strings.Join(branches, ","))
}
