/** The script that anyone would write first: every line of a folder through `JSON.parse`. */
import { createReadStream, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const [folder] = process.argv.slice(2);
let records = 0;
for (const name of readdirSync(folder, { recursive: true }).filter((it) => it.endsWith('.jsonl'))) {
  for await (const line of createInterface({ input: createReadStream(join(folder, name)) })) {
    if (JSON.parse(line)) records++;
  }
}
console.log(records);
