import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { firstIssue, InputError, messageOf } from '../errors.js';
import { readAllBytes } from '../input/bytes.js';
import { unreadable } from '../input/discover.js';
import { CorruptFileError, LimitError } from '../input/limits.js';
import { asObject } from '../json.js';
import { loadCatalog } from '../pricing/catalog.js';
import { PriceList, type PriceFile } from '../pricing/price-list.js';

/** Shared by all audits in a process, so that each model is looked up in the catalog only once. */
let bundled: PriceList | undefined;

/** The bundled prices, with the files that --prices names on top. */
export async function loadPriceList(paths: string | readonly string[] = []): Promise<PriceList> {
  const files: PriceFile[] = [];
  for (const path of [paths].flat()) files.push(await readPriceFile(path));
  if (files.length === 0) return (bundled ??= new PriceList(loadCatalog()));
  return new PriceList(loadCatalog(), files);
}

export async function readPriceFile(path: string): Promise<PriceFile> {
  const refusal = (fault: string): InputError => new InputError(`--prices ${path}: ${fault}`);
  let bytes: Buffer;
  try {
    bytes = await readAllBytes(path);
  } catch (error) {
    const isContent = error instanceof CorruptFileError || error instanceof LimitError;
    throw isContent ? refusal(error.message) : unreadable(path, error);
  }

  const sha256 = createHash('sha256').update(bytes).digest('hex');
  let document: unknown;
  try {
    // In both formats, a null means the same as an absent member.
    document = JSON.parse(new TextDecoder().decode(bytes), (_, value) => value ?? undefined);
  } catch (error) {
    throw refusal(`not JSON (${messageOf(error).replaceAll(/\s+/g, ' ')})`);
  }
  const { catalogSchema, relayPricesSchema } = await import('../pricing/price-file-schema.js');
  // Up to its version 2, genai-prices' data.json is the bare list of providers.
  const content = Array.isArray(document) ? { providers: document } : document;
  if (!('providers' in asObject(content))) {
    const { data, error } = relayPricesSchema.safeParse(content);
    if (error) throw refusal(firstIssue(error));
    return { sha256, entries: data.entries };
  }
  const { data, error } = catalogSchema.safeParse(content);
  if (error) throw refusal(firstIssue(error));
  // A downloaded data.json states no date. It was current on the day that it was saved.
  const saved = path === '-' ? new Date() : (await stat(path)).mtime;
  const date = data.date ?? saved.toISOString().slice(0, 10);
  return { sha256, catalog: { date, providers: data.providers } };
}
