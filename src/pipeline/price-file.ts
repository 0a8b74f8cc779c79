import { createHash } from 'node:crypto';
import { InputError, messageOf } from '../errors.js';
import { ByteCollector } from '../input/byte-collector.js';
import { readBytes } from '../input/bytes.js';
import { unreadable } from '../input/discover.js';
import { CorruptFileError, LimitError } from '../input/limits.js';
import type { UserPrices } from '../pricing/user-prices.js';
import { firstIssue } from '../validation.js';

/** Reads the file that --prices names. */
export async function readPriceFile(path: string): Promise<UserPrices> {
  const refusal = (fault: string): InputError => new InputError(`--prices ${path}: ${fault}`);
  const collector = new ByteCollector();
  try {
    await readBytes(path, (chunk) => {
      collector.add(chunk, 0, chunk.length);
      return true;
    });
  } catch (error) {
    const isContent = error instanceof CorruptFileError || error instanceof LimitError;
    throw isContent ? refusal(error.message) : unreadable(path, error);
  }

  const bytes = collector.take();
  let document: unknown;
  try {
    document = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw refusal(`not JSON (${messageOf(error).replaceAll(/\s+/g, ' ')})`);
  }
  const { userPricesSchema } = await import('../pricing/user-prices-schema.js');
  const { data, error } = userPricesSchema.safeParse(document);
  if (error) throw refusal(firstIssue(error));
  return { entries: data.entries, sha256: createHash('sha256').update(bytes).digest('hex') };
}
