/** Turns a JSON Schema into Markdown: one table for its root, and one for each named type. */
type Schema = Record<string, any>;

export function schemaTables(title: string, root: Schema): string {
  const types: Record<string, Schema> = { [title]: root, ...root.$defs };
  const named = ({ $ref }: Schema): string | undefined => $ref?.split('/').at(-1);

  function typeOf(schema: Schema): string {
    const name = named(schema);
    if (name) return `[${name}](#${name.toLowerCase()})`;
    if (schema.anyOf) return schema.anyOf.map(typeOf).join(' or ');
    if (schema.enum) return codeList(schema.enum);
    if ('const' in schema) return codeList([schema.const]);
    if (schema.items) return schema.items.properties ? 'list' : `list of ${typeOf(schema.items)}`;
    return schema.format ?? schema.type;
  }

  /** An inner object gets rows if its keys are described, and are not the token counts again. */
  function rowsOf({ properties, required = [] }: Schema, path = ''): string[] {
    return Object.entries<Schema>(properties).flatMap(([key, schema]) => {
      const inner = schema.items ?? schema;
      const members = Object.entries<Schema>(inner.properties ?? {});
      const isRepeat = members.some(([it]) => it === 'total_tokens');
      const isDescribed = members.some(([, it]) => it.description);
      const keys =
        members.length > 0 && !isDescribed ? ` of ${codeList(members.map(([it]) => it))}` : '';
      const name = `\`${path}${key}\`${required.includes(key) ? '' : '?'}`;
      const row = `| ${name} | ${typeOf(schema)}${keys} | ${schema.description ?? ''} |`;

      const innerPath = `${path}${key}${schema.items ? '[]' : ''}.`;
      return isDescribed && !isRepeat ? [row, ...rowsOf(inner, innerPath)] : [row];
    });
  }

  const sections = Object.entries(types).flatMap(([name, schema]) => [
    `## ${name}\n`,
    ...(schema.description ? [`${schema.description}\n`] : []),
    '| Key | Type | Meaning |\n| --- | --- | --- |',
    `${rowsOf(schema).join('\n')}\n`,
  ]);
  return sections.join('\n');
}

const codeList = (values: unknown[]) => values.map((it) => `\`${it}\``).join(', ');
