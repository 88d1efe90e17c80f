package ssistest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// copied puts a column of another stream on s, and returns its element.
func (s Stream) copied(name string, c column, p Properties) string {
	s.columns[name] = column{s.output + ".Columns[" + name + "]", c.attributes}
	return tag(`<outputColumn name="%s" lineageId="%s" `, name, s.columns[name].lineage) + c.attributes + ">" + p.xml() + "</outputColumn>"
}

// gather adds a component with an input for each stream, whose columns input gives.
func (s Stream) gather(name, class string, p Properties, outputs string, streams []Stream, input func(Stream, string) string) {
	xml := tag(`<component name="%s" componentClassID="%s">`, name, class) + p.xml() + "<inputs>"
	for i, from := range streams {
		id := name + ".Inputs[" + strconv.Itoa(i) + "]"
		xml += tag(`<input refId="%s"><inputColumns>`, id)
		for _, column := range slices.Sorted(maps.Keys(from.columns)) {
			xml += input(from, column)
		}
		xml += "</inputColumns></input>"
		s.paths += tag(`<path startId="%s" endId="%s"/>`, from.output, id)
	}
	s.components += xml + "</inputs><outputs>" + s.outputXML("", "<outputColumns>"+outputs+"</outputColumns>") + "</outputs></component>\n"
}

func (s Stream) fresh(component string) Stream {
	return Stream{s.flow, component + ".Outputs[Out]", map[string]column{}}
}

// Union is a Union All, which pairs columns by name and has those of s.
func (s Stream) Union(name string, others ...Stream) Stream {
	out, outputs := s.fresh(name), ""
	for column, c := range s.columns {
		outputs += out.copied(column, c, nil)
	}
	out.gather(name, "Microsoft.UnionAll", nil, outputs, append([]Stream{s}, others...), func(from Stream, column string) string {
		if _, kept := out.columns[column]; !kept {
			return ""
		}
		return tag(`<inputColumn lineageId="%s">`, from.columns[column].lineage) + Properties{"OutputColumnLineageID": out.lineages("#" + column)}.xml() + "</inputColumn>"
	})
	return out
}

// Sort is a Sort by one column.
func (s Stream) Sort(name, by string, distinct bool) Stream {
	out, outputs := s.fresh(name), ""
	for column, c := range s.columns {
		outputs += out.copied(column, c, Properties{"SortColumnId": s.lineages("#" + column)})
	}
	out.gather(name, "Microsoft.Sort", Properties{"EliminateDuplicates": strconv.FormatBool(distinct)}, outputs, []Stream{s}, func(_ Stream, column string) string {
		return tag(`<inputColumn lineageId="%s">`, s.columns[column].lineage) + Properties{"NewSortKeyPosition": position(column == by)}.xml() + "</inputColumn>"
	})
	return out
}

func position(isKey bool) string {
	if isKey {
		return "1"
	}
	return "0"
}

// LeftJoin is a Merge Join on a column that both streams have.
func (s Stream) LeftJoin(name string, right Stream, key string) Stream {
	out, outputs := s.fresh(name), ""
	for _, from := range []Stream{s, right} {
		for _, column := range slices.Sorted(maps.Keys(from.columns)) {
			if _, taken := out.columns[column]; !taken {
				outputs += out.copied(column, from.columns[column], Properties{"InputColumnID": "#{In." + from.columns[column].lineage + "}"})
			}
		}
	}
	p := Properties{"JoinType": "1", "NumKeyColumns": "1", "TreatNullsAsEqual": "true"}
	out.gather(name, "Microsoft.MergeJoin", p, outputs, []Stream{s, right}, func(from Stream, column string) string {
		return tag(`<inputColumn refId="In.%s" lineageId="%[1]s" cachedSortKeyPosition="%s"/>`, from.columns[column].lineage, position(column == key))
	})
	return out
}

// Aggregate groups by one column, and gives another this AggregationType.
func (s Stream) Aggregate(name, by, of, kind string) Stream {
	out := s.fresh(name)
	outputs := out.copied(by, s.columns[by], Properties{"AggregationColumnId": s.lineages("#" + by), "AggregationType": "0"}) +
		out.copied(of, s.columns[of], Properties{"AggregationColumnId": s.lineages("#" + of), "AggregationType": kind})
	out.gather(name, "Microsoft.Aggregate", nil, outputs, []Stream{s}, func(_ Stream, column string) string {
		return tag(`<inputColumn lineageId="%s"/>`, s.columns[column].lineage)
	})
	return out
}

// Command is an OLE DB Command on the connection DW, with a column for each parameter.
func (s Stream) Command(name, sql, parameters string) Stream {
	var own, external string
	for i, column := range strings.Fields(parameters) {
		own += tag(`<inputColumn lineageId="%s" externalMetadataColumnId="%s"/>`, s.columns[column].lineage, strconv.Itoa(i))
		external += tag(`<externalMetadataColumn refId="%s" name="Param_%[1]s"/>`, strconv.Itoa(i))
	}
	out := s.next(name, "Out")
	s.component(name, "Microsoft.OLEDBCommand", "DW", Properties{"SqlCommand": sql},
		"<inputColumns>"+own+"</inputColumns><externalMetadataColumns>"+external+"</externalMetadataColumns>", out.outputXML("", ""))
	return out
}

// Dimension is a Slowly Changing Dimension on the connection DW. columns is like
// "Id=1 Name=2", with each one's ColumnType.
func (s Stream) Dimension(table, current, columns string) (fresh, changing, historical Stream) {
	var own, outputs string
	for _, entry := range strings.Fields(columns) {
		column, kind, _ := strings.Cut(entry, "=")
		own += tag(`<inputColumn name="%s" lineageId="%s">`, column, s.columns[column].lineage) + Properties{"ColumnType": kind}.xml() + "</inputColumn>"
	}
	var streams []Stream
	for i := range 6 {
		streams = append(streams, s.next("Dimension", strconv.Itoa(i)))
		outputs += streams[i].outputXML("", "")
	}
	s.component("Dimension", "Microsoft.SCD", "DW", Properties{"SqlCommand": "SELECT * FROM " + table, "CurrentRowWhere": current}, "<inputColumns>"+own+"</inputColumns>", outputs)
	return streams[1], streams[3], streams[4]
}
