package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
)

// sizeByteaArrays has a connection reserve room for a batch's bodies at once.
// pgx appends them one by one, and so allocates five times their size.
func sizeByteaArrays(types *pgtype.Map) {
	stock, _ := types.TypeForOID(pgtype.ByteaArrayOID)
	types.RegisterType(&pgtype.Type{Name: stock.Name, OID: stock.OID, Codec: sizingCodec{stock.Codec}})
}

type sizingCodec struct{ pgtype.Codec }

func (c sizingCodec) PlanEncode(m *pgtype.Map, oid uint32, format int16, value any) pgtype.EncodePlan {
	if _, ok := value.([][]byte); ok {
		return sizingPlan{c.Codec.PlanEncode(m, oid, format, pgtype.FlatArray[[]byte]{})}
	}
	return c.Codec.PlanEncode(m, oid, format, value)
}

type sizingPlan struct{ stock pgtype.EncodePlan }

func (p sizingPlan) Encode(value any, buffer []byte) ([]byte, error) {
	const headerBytes, lengthBytes = 20, 4
	items, size := value.([][]byte), headerBytes
	for _, item := range items {
		size += lengthBytes + len(item)
	}
	return p.stock.Encode(pgtype.FlatArray[[]byte](items), slices.Grow(buffer, size))
}
