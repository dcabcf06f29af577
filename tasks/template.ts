/** Fills columns into the task's texts. Braces mean two things there: `{level}` is a column, `\boxed{x}` is LaTeX. */
import { InputError } from '../system/errors.js';
import type { Columns, Json } from '../methods/vocabulary.js';

/** A command has two letters or more, so that `\n{problem}` in single-quoted YAML is still filled. */
const LATEX_ARGUMENTS = String.raw`(?:\\[a-zA-Z]{2,}|[\^_])(?:\{[^{}]*\})+`;
const LATEX_OR_BRACES = new RegExp(String.raw`${LATEX_ARGUMENTS}|\{([^{}]+)\}`, 'g');
const NAME = /^[\p{L}_][\p{L}\d_.-]*$/u;

/** For `task.template`, which must use some column and may name no unknown one. */
export function fillTemplate(template: string, values: Columns): string {
  const { text, filled, unknown } = fill(template, values);
  if (unknown.length > 0) {
    throw new InputError(`task.template uses ${describeUnknown(unknown[0], values)}`);
  }
  if (filled === 0) {
    throw new InputError('task.template would give every problem the same prompt. Put {problem} in it.');
  }
  return text;
}

/** For instructions, in which braces around another name are often meant for the model, and so are kept. */
export function fillKnownColumns(template: string, values: Columns): string {
  return fill(template, values).text;
}

/** Every row asks about the same few texts. */
const constants = new Map<string, boolean>();

/** Whether no column could be filled into it. */
export function isConstant(template: string): boolean {
  let known = constants.get(template);
  if (known === undefined) {
    known = [...template.matchAll(LATEX_OR_BRACES)].every((match) => match.at(1) === undefined);
    constants.set(template, known);
  }
  return known;
}

/** The names in braces that look like columns but are not among `values`. */
export function unknownColumns(template: string, values: Columns): string[] {
  return fill(template, values).unknown;
}

export function describeUnknown(name: string, values: Columns): string {
  const known = Object.keys(values).map((column) => `{${column}}`);
  return (
    `{${name}}, which is not a column that a policy may see (answers and solutions are withheld). ` +
    `Use one of ${known.join(', ')}, or write { ${name} } with spaces to keep the braces.`
  );
}

/** What is filled in is never scanned again, so a problem may hold any braces. */
function fill(template: string, values: Columns): { text: string; filled: number; unknown: string[] } {
  let filled = 0;
  const unknown: string[] = [];
  const text = template.replace(LATEX_OR_BRACES, (braces, name: string | undefined, start: number) => {
    if (name === undefined) return braces;
    if (Object.hasOwn(values, name)) {
      filled++;
      return showValue(values[name]);
    }
    const followsNestedLatex = template.startsWith('}}', start - 2);
    if (NAME.test(name) && !followsNestedLatex) unknown.push(name);
    return braces;
  });
  return { text, filled, unknown };
}

function showValue(value: Json): string {
  if (value === null) return '';
  return typeof value === 'string' ? value : JSON.stringify(value);
}
