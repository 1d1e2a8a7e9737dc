/* Decompresses gzip files and Parquet's pages.  No library keeps memory past an error. */
#include "postgres.h"

#include <lz4.h>
#include <snappy-c.h>
#include <zlib.h>
#include <zstd.h>

#include "formats/binary.h"
#include "formats/compression.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"

#define CHUNK_BYTES 65536

/* Added to the window size, it makes zlib expect gzip's header and checksum. */
#define GZIP_WRAPPER 16

/* The numbers of CompressionCodec in parquet.thrift. */
enum
{
	UNCOMPRESSED,
	SNAPPY,
	GZIP,
	HADOOP_LZ4 = 5,
	ZSTD,
	LZ4_RAW
};

static voidpf
allocate(voidpf opaque, uInt items, uInt size)
{
	return palloc((Size) items * size);
}

static void
release(voidpf opaque, voidpf address)
{
	pfree(address);
}

/* Returns whether the bytes start as gzip does, which no text can. */
bool
etl_is_gzip(EtlBytes bytes)
{
	return etl_bytes_start_with(bytes, "\x1f\x8b");
}

/* Returns the contents of gzip, or stops with somewhat more than "limit" bytes of them. */
static EtlBytes
gunzip_up_to(EtlBytes compressed, size_t limit, const char *what)
{
	z_stream stream = {.next_in = (Bytef *) unconstify(char *, compressed.data),
					   .avail_in = (uInt) compressed.length,
					   .zalloc = allocate,
					   .zfree = release};
	int status = inflateInit2(&stream, MAX_WBITS + GZIP_WRAPPER);
	StringInfoData out;

	initStringInfo(&out);
	while (status == Z_OK)
	{
		int room = (int) Min(CHUNK_BYTES, limit + 1);

		CHECK_FOR_INTERRUPTS();
		enlargeStringInfo(&out, room);
		stream.next_out = (Bytef *) out.data + out.len;
		stream.avail_out = room;
		status = inflate(&stream, Z_NO_FLUSH);
		out.len += room - (int) stream.avail_out;
		if ((size_t) out.len > limit)
			return etl_bytes_of(&out);
		if (status == Z_STREAM_END && stream.avail_in > 0)
			status = inflateReset(&stream);
	}
	if (status != Z_STREAM_END)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("could not decompress %s: %s", what,
					   stream.msg != NULL ? stream.msg : "it is cut short"));
	inflateEnd(&stream);
	return etl_bytes_of(&out);
}

/*
 * Returns the contents of a gzip file, which may have several members.  Raises an error that names
 * "what" if it is damaged, or would be larger than a text document may be.
 */
EtlBytes
etl_gunzip(EtlBytes compressed, const char *what)
{
	size_t limit = (size_t) ETL_MAX_DOCUMENT_MB << 20;
	EtlBytes contents = gunzip_up_to(compressed, limit, what);

	if (contents.length > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s is larger than %d MB once it is decompressed", what, ETL_MAX_DOCUMENT_MB));
	return contents;
}

static bool
decompress_lz4(EtlBytes in, char *out, size_t size)
{
	return LZ4_decompress_safe(in.data, out, (int) in.length, (int) size) == (int) size;
}

/* Decompresses blocks of LZ4, each after its two sizes as Hadoop writes them. */
static bool
decompress_hadoop_lz4(EtlBytes in, char *out, size_t size)
{
	uint32 sizes[2];

	while (in.length >= sizeof(sizes))
	{
		size_t length;
		size_t stored;

		memcpy(sizes, in.data, sizeof(sizes));
		length = pg_ntoh32(sizes[0]);
		stored = pg_ntoh32(sizes[1]);
		if (length > size || stored > in.length - sizeof(sizes) ||
			!decompress_lz4((EtlBytes){in.data + sizeof(sizes), stored}, out, length))
			return false;
		in = (EtlBytes){in.data + sizeof(sizes) + stored, in.length - sizeof(sizes) - stored};
		out += length;
		size -= length;
	}
	return in.length == 0 && size == 0;
}

/* Fills "out" with exactly "size" bytes, or returns false. */
static bool
decompress_block(EtlBytes in, int32 codec, char *out, size_t size, const char *what)
{
	size_t length = size;

	switch (codec)
	{
		case SNAPPY:
			return snappy_uncompress(in.data, in.length, out, &length) == SNAPPY_OK &&
				   length == size;
		case ZSTD:
			return ZSTD_decompress(out, size, in.data, in.length) == size;
		case HADOOP_LZ4:
			/* Some writers have given this number to a bare block. */
			return decompress_hadoop_lz4(in, out, size) || decompress_lz4(in, out, size);
		case LZ4_RAW:
			return decompress_lz4(in, out, size);
		default:
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("cannot read a %s with the compression codec %d", what, codec),
					errhint("Write it with snappy, zstd, gzip or lz4."));
	}
}

/*
 * Returns the contents of a page that has one of Parquet's codecs.  The caller bounds "size", and
 * contents of another size are an error.
 */
EtlBytes
etl_decompress_page(EtlBytes compressed, int32 codec, size_t size, const char *what)
{
	EtlBytes contents = compressed;

	if (size == 0)
		return (EtlBytes){"", 0};
	if (codec == GZIP)
		contents = gunzip_up_to(compressed, size, what);
	else if (codec != UNCOMPRESSED)
	{
		char *out = palloc(size);

		contents = (EtlBytes){out, decompress_block(compressed, codec, out, size, what) ? size : 0};
	}
	if (contents.length != size)
		ereport(ERROR, errcode(ETL_BAD_DOCUMENT),
				errmsg("could not decompress %s: a page is damaged", what));
	return contents;
}
