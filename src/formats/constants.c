/* Turns the default values of outside formats into constants, spelled as PostgreSQL prints them. */
#include "postgres.h"

#include <math.h>

#include "common/base64.h"
#include "common/shortest_dec.h"
#include "formats/constants.h"
#include "mb/pg_wchar.h"
#include "utils/datetime.h"

/* Converting a decimal takes quadratic time, so a longer one stays in hexadecimal. */
#define MAX_DECIMAL_BYTES 128

/* 0001-01-01 and 9999-12-31, in days since 1970. */
#define FIRST_DAY (-719162)
#define LAST_DAY 2932896

/* Returns true if values of the type include a date. */
static bool
has_date(const EtlType *type)
{
	return type->kind == ETL_TYPE_DATE || type->kind == ETL_TYPE_TIMESTAMP ||
		   type->kind == ETL_TYPE_TIMESTAMPTZ || type->kind == ETL_TYPE_DATETIME;
}

/* Returns true if values of the type include a time of day. */
static bool
has_time(const EtlType *type)
{
	return type->kind == ETL_TYPE_TIME || type->kind == ETL_TYPE_TIMETZ ||
		   (has_date(type) && type->kind != ETL_TYPE_DATE);
}

/*
 * Respells an ISO 8601 time or timestamp as PostgreSQL prints it: with a blank for "T", no
 * trailing zeros in the fraction, and "+00" for UTC.  Text without a time is returned
 * unchanged.
 */
static const char *
postgres_time_text(const char *iso)
{
	char *text = pstrdup(iso);
	char *separator = strchr(text, 'T');
	char *clock = strchr(text, ':');
	const char *zone;
	char *end;

	if (clock == NULL)
		return iso;
	if (separator != NULL)
		*separator = ' ';
	end = clock + strspn(clock, "0123456789:.");
	zone = strcmp(end, "Z") == 0 || strcmp(end, "+00:00") == 0 ? "+00" : pstrdup(end);
	*end = '\0';
	if (strchr(clock, '.') != NULL)
	{
		while (end[-1] == '0')
			*--end = '\0';
		if (end[-1] == '.')
			end[-1] = '\0';
	}
	return psprintf("%s%s", text, zone);
}

/*
 * Returns the text of a date, time or timestamp that is given as a count of the type's units
 * since 1970, or since midnight.  Returns NULL outside the years 1 to 9999, or outside one day
 * for a time.
 */
static const char *
time_of_count(int64 count, const EtlType *type)
{
	int digits = Max(type->size, 0);
	int64 per_second = (int64) rint(pow(10, digits));
	int64 per_day = has_time(type) ? per_second * SECS_PER_DAY : 1;
	int64 rest = count % per_day;
	int64 days = count / per_day - (rest < 0);
	const char *date = "";
	int year, month, day, seconds;

	Assert(has_date(type) || has_time(type));
	if (days < FIRST_DAY || days > LAST_DAY || (!has_date(type) && days != 0))
		return NULL;
	j2date((int) days + UNIX_EPOCH_JDATE, &year, &month, &day);
	if (has_date(type))
		date = psprintf("%04d-%02d-%02d%s", year, month, day, has_time(type) ? "T" : "");
	if (!has_time(type))
		return date;
	rest += rest < 0 ? per_day : 0;
	seconds = (int) (rest / per_second);
	return postgres_time_text(
		psprintf("%s%02d:%02d:%02d.%0*lld%s", date, seconds / SECS_PER_HOUR,
				 seconds / SECS_PER_MINUTE % MINS_PER_HOUR, seconds % SECS_PER_MINUTE, digits,
				 (long long) (rest % per_second), type->kind == ETL_TYPE_TIMESTAMPTZ ? "Z" : ""));
}

/*
 * Divides a big-endian number by ten in place, and returns the remainder.  *is_zero tells
 * whether the quotient is zero.
 */
static int
divide_by_ten(uint8 *number, int length, bool *is_zero)
{
	int remainder = 0;

	*is_zero = true;
	for (int i = 0; i < length; i++)
	{
		remainder = remainder << 8 | number[i];
		number[i] = remainder / 10;
		remainder %= 10;
		*is_zero &= number[i] == 0;
	}
	return remainder;
}

/*
 * Returns the text of a decimal whose unscaled value is given in big-endian two's complement.
 * The bytes are overwritten.
 */
static const char *
decimal_of_bytes(uint8 *number, int length, int scale)
{
	bool negative = length > 0 && number[0] >= 0x80;
	int room = 3 * length + scale + 4;
	char *text = (char *) palloc0(room) + room - 1;
	bool is_zero = false;

	Assert(length <= MAX_DECIMAL_BYTES && scale >= 0 && scale <= MAX_DECIMAL_BYTES);
	for (int i = length - 1, carry = 1; negative && i >= 0; i--)
	{
		carry += (uint8) ~number[i];
		number[i] = (uint8) carry;
		carry >>= 8;
	}
	for (int place = 0; !is_zero || place <= scale; place++)
	{
		if (place == scale && scale > 0)
			*--text = '.';
		*--text = (char) ('0' + divide_by_ten(number, length, &is_zero));
	}
	if (negative)
		*--text = '-';
	return text;
}

/*
 * Decodes a JSON string of base64 or of code points into "bytes", and returns their number.
 * The buffer must be as long as the string.
 */
static int
decode_bytes(const EtlJson *value, EtlByteSpelling spelling, uint8 *bytes)
{
	const char *text = json_object_get_string(value->value);
	int length = json_object_get_string_len(value->value);
	int count = 0;

	Assert(spelling == ETL_BYTES_AS_BASE64 || spelling == ETL_BYTES_AS_CODE_POINTS);
	if (spelling == ETL_BYTES_AS_BASE64)
	{
		count = pg_b64_decode(text, length, (void *) bytes, length);
		if (count < 0)
			etl_json_error(value, "expected bytes in base64");
		return count;
	}
	for (int i = 0; i < length; i += pg_utf_mblen((const unsigned char *) text + i))
	{
		pg_wchar code = utf8_to_unicode((const unsigned char *) text + i);

		if (code > PG_UINT8_MAX)
			etl_json_error(value, "expected bytes, written as the characters U+0000 to U+00FF");
		bytes[count++] = (uint8) code;
	}
	return count;
}

/*
 * Returns the constant for encoded bytes: a number if the type is a decimal of known and
 * moderate size, and otherwise bytea's hexadecimal form.
 */
static EtlExpression *
constant_of_bytes(const EtlJson *value, const EtlType *type, EtlByteSpelling spelling)
{
	uint8 *bytes = palloc(json_object_get_string_len(value->value));
	int length = decode_bytes(value, spelling, bytes);

	if (type->kind == ETL_TYPE_DECIMAL && type->size > 0 && type->scale >= 0 &&
		type->scale <= MAX_DECIMAL_BYTES && length <= MAX_DECIMAL_BYTES)
		return etl_constant(decimal_of_bytes(bytes, length, type->scale), false);
	return etl_constant(psprintf("\\x%s", etl_hex(bytes, length)), true);
}

/*
 * Returns the constant for a JSON string, which is text or encoded bytes as the type and the
 * format's spelling say.
 */
static EtlExpression *
constant_of_string(const EtlJson *value, const EtlType *type, EtlByteSpelling spelling)
{
	bool is_binary = type->kind == ETL_TYPE_BINARY || type->kind == ETL_TYPE_FIXED_BINARY;
	char *hex;

	if ((is_binary || type->kind == ETL_TYPE_DECIMAL) &&
		(spelling == ETL_BYTES_AS_CODE_POINTS || spelling == ETL_BYTES_AS_BASE64))
		return constant_of_bytes(value, type, spelling);
	if (spelling == ETL_BYTES_AS_CODE_POINTS &&
		strlen(json_object_get_string(value->value)) <
			(size_t) json_object_get_string_len(value->value))
		return constant_of_bytes(value, type, spelling); /* PostgreSQL's text cannot hold U+0000 */
	if (!is_binary || spelling != ETL_BYTES_AS_HEX)
		return etl_constant_of_text(etl_json_string(value), type);
	hex = psprintf("\\x%s", etl_json_string(value));
	for (char *c = hex; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return etl_constant(hex, true);
}

/*
 * Returns the constant of this type for a value that is given as text.  A time is respelled as
 * PostgreSQL prints it, and only a decimal's digits stay unquoted.
 */
EtlExpression *
etl_constant_of_text(const char *value, const EtlType *type)
{
	bool is_number = type->kind == ETL_TYPE_DECIMAL && *value != '\0' &&
					 value[strspn(value, "-0123456789.")] == '\0';

	return etl_constant(has_time(type) ? postgres_time_text(value) : value, !is_number);
}

/*
 * Returns the constant of this type for a JSON value, or NULL if the value is null or absent.
 * A date or time may be ISO 8601 text or a count of the type's units.  An array or object
 * becomes its JSON text, except that an empty list becomes '{}'.
 */
EtlExpression *
etl_constant_of_json(const EtlJson *value, const EtlType *type, EtlByteSpelling spelling)
{
	const char *text;

	switch (json_object_get_type(value->value))
	{
		case json_type_null:
			return NULL;
		case json_type_string:
			return constant_of_string(value, type, spelling);
		case json_type_boolean:
			return etl_constant(etl_json_bool(value) ? "true" : "false", false);
		case json_type_int:
			if ((has_date(type) || has_time(type)) &&
				(text = time_of_count(json_object_get_int64(value->value), type)) != NULL)
				return etl_constant(text, true);
			return etl_constant(etl_json_text(value), false);
		case json_type_double:
			text = type->kind == ETL_TYPE_DECIMAL && type->size > 0
					   ? etl_json_text(value)
					   : double_to_shortest_decimal(json_object_get_double(value->value));
			return etl_constant(text, isalpha((unsigned char) text[text[0] == '-']));
		default:
			text = etl_json_text(value);
			return etl_constant(
				type->kind == ETL_TYPE_LIST && strcmp(text, "[]") == 0 ? "{}" : text, true);
	}
}
