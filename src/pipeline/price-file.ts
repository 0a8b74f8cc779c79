import { createHash } from 'node:crypto';
import { InputError, messageOf } from '../errors.js';
import { readAllBytes } from '../input/bytes.js';
import { unreadable } from '../input/discover.js';
import { CorruptFileError, LimitError } from '../input/limits.js';
import type { UserPrices } from '../pricing/user-prices.js';
import { firstIssue } from '../validation.js';

/** Reads the file that --prices names. */
export async function readPriceFile(path: string): Promise<UserPrices> {
  const refusal = (fault: string): InputError => new InputError(`--prices ${path}: ${fault}`);
  let bytes: Buffer;
  try {
    bytes = await readAllBytes(path);
  } catch (error) {
    const isContent = error instanceof CorruptFileError || error instanceof LimitError;
    throw isContent ? refusal(error.message) : unreadable(path, error);
  }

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
