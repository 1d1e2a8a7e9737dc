/* Decompresses gzip with zlib, whose memory belongs to the current context. */
#include "postgres.h"

#include <zlib.h>

#include "formats/binary.h"
#include "formats/compression.h"
#include "miscadmin.h"

#define CHUNK_BYTES 65536

/* Added to the window size, it makes zlib expect gzip's header and checksum. */
#define GZIP_WRAPPER 16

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

/*
 * Returns the contents of a gzip file, which may have several members.  Raises an error that names
 * "what" if it is damaged, or would be larger than a text document may be.
 */
EtlBytes
etl_gunzip(EtlBytes compressed, const char *what)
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
		CHECK_FOR_INTERRUPTS();
		enlargeStringInfo(&out, CHUNK_BYTES);
		stream.next_out = (Bytef *) out.data + out.len;
		stream.avail_out = CHUNK_BYTES;
		status = inflate(&stream, Z_NO_FLUSH);
		out.len += CHUNK_BYTES - (int) stream.avail_out;
		if (out.len > ETL_MAX_DOCUMENT_MB << 20)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("%s is larger than %d MB once it is decompressed", what,
						   ETL_MAX_DOCUMENT_MB));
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
