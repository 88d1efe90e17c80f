package ssistest

import (
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// flow is the XML of a data flow, so far.
type flow struct {
	components, paths string
	sources           int
}

// Flow is a data flow task that build fills.
func Flow(name string, build func(Stream), expressions ...Part) Raw {
	f := &flow{}
	build(Stream{flow: f})
	return Task(name, "Microsoft.Pipeline", "", append(expressions,
		Raw("<DTS:ObjectData><pipeline><components>"+f.components+"</components><paths>"+f.paths+"</paths></pipeline></DTS:ObjectData>"))...)
}

// Stream is an output of a component. A column is written "Name type", with a
// length or with a precision and a scale: "Note wstr 50", "Price numeric 10 2".
type Stream struct {
	*flow
	output string
	// columns has each column's lineage and type, by name.
	columns map[string]column
}

type column struct{ lineage, attributes string }

// Properties are those of a component.
type Properties map[string]string

func (p Properties) xml() string {
	xml := "<properties>"
	for name, value := range p {
		xml += tag(`<property name="%s">%s</property>`, name, value)
	}
	return xml + "</properties>"
}

func merged(p Properties, more []Properties) Properties {
	for _, other := range more {
		maps.Copy(p, other)
	}
	return p
}

// next is the stream from an output of a component that s feeds.
func (s Stream) next(component, output string) Stream {
	columns := map[string]column{}
	maps.Copy(columns, s.columns)
	return Stream{s.flow, component + ".Outputs[" + output + "]", columns}
}

// add puts a new column on the stream, and returns its name and the start of its element.
func (s Stream) add(definition string) (name, xml string) {
	words := append(strings.Fields(definition), "0", "0")
	c := column{s.output + ".Columns[" + words[0] + "]", tag(`dataType="%s" length="%s" precision="%[2]s" scale="%s"`, words[1:4]...)}
	s.columns[words[0]] = c
	return words[0], tag(`<outputColumn name="%s" lineageId="%s" `, words[0], c.lineage) + c.attributes
}

func (s Stream) component(name, class, connection string, p Properties, input, outputs string) {
	xml := tag(`<component name="%s" componentClassID="%s">`, name, class) + p.xml()
	if connection != "" {
		xml += tag(`<connections><connection connectionManagerRefId="Package.ConnectionManagers[%s]"/></connections>`, connection)
	}
	if s.output != "" {
		xml += tag(`<inputs><input refId="%s.Inputs[In]" errorRowDisposition="%s">`, name, p["OnError"]) + input + "</input></inputs>"
		s.paths += tag(`<path startId="%s" endId="%s.Inputs[In]"/>`, s.output, name)
	}
	s.components += xml + "<outputs>" + outputs + "</outputs></component>\n"
}

func (s Stream) outputXML(attributes, content string) string {
	return tag(`<output refId="%s" name="%s" `, s.output, strings.TrimSuffix(s.output[strings.LastIndex(s.output, "[")+1:], "]")) + attributes + ">" + content + "</output>"
}

// Source is a source component of any class, named Source, Source2 and so on.
func (s Stream) Source(class, connection string, p Properties, columns ...string) Stream {
	source := "Source"
	if s.sources++; s.sources > 1 {
		source += strconv.Itoa(s.sources)
	}
	out := s.next(source, "Out")
	var own, external string
	for _, definition := range columns {
		name, xml := out.add(definition)
		own += xml + tag(` externalMetadataColumnId="External[%s]"/>`, name)
		external += tag(`<externalMetadataColumn refId="External[%s]" name="%[1]s" `, name) + out.columns[name].attributes + "/>"
	}
	s.component(source, class, connection, p, "",
		out.outputXML("", "<outputColumns>"+own+"</outputColumns><externalMetadataColumns>"+external+"</externalMetadataColumns>"))
	return out
}

// Table is an OLE DB source on a table.
func (s Stream) Table(connection, table string, columns ...string) Stream {
	return s.Source("Microsoft.OLEDBSource", connection, Properties{"AccessMode": "0", "OpenRowset": table}, columns...)
}

// Query is an OLE DB source on a query.
func (s Stream) Query(connection, query string, columns ...string) Stream {
	return s.Source("Microsoft.OLEDBSource", connection, Properties{"AccessMode": "2", "SqlCommand": query}, columns...)
}

// Via is a component that passes its rows on. Its stream may feed several others.
func (s Stream) Via(name, class, connection string, p Properties) Stream {
	out := s.next(name, "Out")
	s.component(name, class, connection, p, "", out.outputXML("", ""))
	return out
}

var columnReference = regexp.MustCompile(`#\w+`)

// lineages turns each #Name of an expression into that column's lineage.
func (s Stream) lineages(expression string) string {
	return columnReference.ReplaceAllStringFunc(expression, func(name string) string { return "#{" + s.columns[name[1:]].lineage + "}" })
}

// Derive is a Derived Column, with entries such as "Total i4 = #Qty * 2".
func (s Stream) Derive(name string, entries ...string) Stream {
	return s.compute(name, "Microsoft.DerivedColumn", "Expression", entries)
}

// Convert is a Data Conversion, with entries such as "Id i4 = #Code".
func (s Stream) Convert(name string, entries ...string) Stream {
	return s.compute(name, "Microsoft.DataConvert", "SourceInputColumnLineageID", entries)
}

func (s Stream) compute(name, class, property string, entries []string) Stream {
	out, columns := s.next(name, "Out"), ""
	for _, entry := range entries {
		definition, expression, _ := strings.Cut(entry, " = ")
		_, xml := out.add(definition)
		columns += xml + ">" + Properties{property: s.lineages(expression)}.xml() + "</outputColumn>"
	}
	s.component(name, class, "", nil, "", out.outputXML("", "<outputColumns>"+columns+"</outputColumns>"))
	return out
}

// Split is a Conditional Split. It returns a stream for each case, and the default.
func (s Stream) Split(name string, cases ...string) (streams []Stream) {
	outputs := ""
	for i, expression := range cases {
		streams = append(streams, s.next(name, "Case "+strconv.Itoa(i)))
		// The order of the elements is not that of the cases.
		outputs = streams[i].outputXML("", Properties{"Expression": s.lineages(expression), "EvaluationOrder": strconv.Itoa(i)}.xml()) + outputs
	}
	rest := s.next(name, "Default")
	s.component(name, "Microsoft.ConditionalSplit", "", nil, "", outputs+rest.outputXML("", Properties{"IsDefaultOut": "true"}.xml()))
	return append(streams, rest)
}

// Lookup describes a Lookup.
type Lookup struct {
	Name, Connection, SQL string
	// On has entries such as "Code=ProductCode", with the reference's column first.
	On []string
	// Take has the reference's columns.
	Take []string
	// OnError is the disposition of a row with no match. With none, it goes to the
	// no match output.
	OnError    string
	Properties Properties
}

// Lookup returns the match, the no match and the error output.
func (s Stream) Lookup(l Lookup) (match, noMatch, failed Stream) {
	match, noMatch, failed = s.next(l.Name, "Treffer"), s.next(l.Name, "Kein Treffer"), s.next(l.Name, "Fehler")
	var joins, taken string
	for _, pair := range l.On {
		reference, own, _ := strings.Cut(pair, "=")
		joins += tag(`<inputColumn lineageId="%s">`, s.columns[own].lineage) + Properties{"JoinToReferenceColumn": reference}.xml() + "</inputColumn>"
	}
	for _, definition := range l.Take {
		name, xml := match.add(definition)
		taken += xml + ">" + Properties{"CopyFromReferenceColumn": name}.xml() + "</outputColumn>"
	}
	p := merged(Properties{"SqlCommand": l.SQL, "CacheType": "0", "NoMatchBehavior": "0"}, []Properties{l.Properties})
	if l.OnError == "" {
		p["NoMatchBehavior"] = "1"
	}
	s.component(l.Name, "Microsoft.Lookup", l.Connection, p, "<inputColumns>"+joins+"</inputColumns>",
		match.outputXML(tag(`errorRowDisposition="%s"`, l.OnError), "<outputColumns>"+taken+"</outputColumns>")+
			noMatch.outputXML("", "")+failed.outputXML(`isErrorOut="true"`, ""))
	return match, noMatch, failed
}

// Cache is a Cache Transform, with entries such as "Key=Id".
func (s Stream) Cache(connection string, entries ...string) {
	columns := ""
	for _, entry := range entries {
		cached, own, _ := strings.Cut(entry, "=")
		columns += tag(`<inputColumn lineageId="%s">`, s.columns[own].lineage) + Properties{"CacheColumnName": cached}.xml() + "</inputColumn>"
	}
	s.component("Cache", "Microsoft.Cache", connection, nil, "<inputColumns>"+columns+"</inputColumns>", "")
}

// Into is an OLE DB destination with fast load on the connection DW. columns is
// like "Id A_Code=Code". The property OnError is its input's disposition.
func (s Stream) Into(name, table, columns string, properties ...Properties) {
	var own, external string
	for _, entry := range strings.Fields(columns) {
		to, _, _ := strings.Cut(entry, "=")
		from := s.columns[entry[strings.Index(entry, "=")+1:]]
		own += tag(`<inputColumn lineageId="%s" externalMetadataColumnId="External[%s]"/>`, from.lineage, to)
		external += tag(`<externalMetadataColumn refId="External[%s]" name="%[1]s" `, to) + from.attributes + "/>"
	}
	p := merged(Properties{"AccessMode": "3", "OpenRowset": table, "FastLoadOptions": "TABLOCK,CHECK_CONSTRAINTS,FIRE_TRIGGERS"}, properties)
	s.component(name, "Microsoft.OLEDBDestination", "DW", p, "<inputColumns>"+own+"</inputColumns><externalMetadataColumns>"+external+"</externalMetadataColumns>", "")
}
