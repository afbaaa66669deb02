// The frontend half of https://www.postgresql.org/docs/current/protocol-message-formats.html

const PROTOCOL_3 = 3 << 16;
const BINARY = 1;

const text = (value: string) => Buffer.from(`${value}\0`);

export function int16(value: number): Buffer {
  const bytes = Buffer.alloc(2);
  bytes.writeInt16BE(value);
  return bytes;
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}

/** A value as a parameter and as a field of binary COPY, which share this layout. */
export const field = (value: Buffer): Buffer => Buffer.concat([int32(value.length), value]);

function message(type: string, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([Buffer.from(type), int32(body.length + 4), body]);
}

export const startup = (parameters: Record<string, string>): Buffer =>
  message('', int32(PROTOCOL_3), ...Object.entries(parameters).flat().map(text), text(''));

export const password = (secret: string): Buffer => message('p', text(secret));

export const query = (sql: string): Buffer => message('Q', text(sql));

export const parse = (name: string, sql: string): Buffer => message('P', text(name), text(sql), int16(0));

/** Binds a prepared statement, with parameters and results in binary, and executes it. */
export function execute(name: string, parameters: Buffer[] = []): Buffer {
  const formats = Buffer.concat([int16(1), int16(BINARY)]);
  return Buffer.concat([
    message('B', text(''), text(name), formats, int16(parameters.length), ...parameters.map(field), formats),
    message('E', text(''), int32(0)),
  ]);
}

/** Where the value of `execute`'s first parameter begins. */
export const firstParameterOffset = (name: string): number => 5 + 1 + name.length + 1 + 4 + 2 + 4;

export const SYNC = message('S');

export const copyData = (data: Buffer): Buffer => message('d', data);

export const COPY_HEADER = copyData(Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), int32(0), int32(0)]));

export const COPY_END = Buffer.concat([copyData(int16(-1)), message('c')]);
