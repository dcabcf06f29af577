import { Command } from '@commander-js/extra-typings';
import type { Problem } from '../../methods/vocabulary.js';
import { parseSection } from '../../spec/faults.js';
import { sourceSchema } from '../../spec/data.js';
import { flagLayer } from '../../spec/file/layers.js';
import { overlay } from '../../spec/overrides.js';
import { passagesOf } from '../../tasks/data/context.js';
import { chatContextOf } from '../../tasks/data/conversation.js';
import { loadProblems, type DataSet } from '../../tasks/data/load.js';
import { sourceName } from '../../tasks/data/origin.js';
import { unusedColumnWarnings } from '../../tasks/data/unused-columns.js';
import { withOptions } from '../../tasks/math/options.js';
import { jsonOption, setOption } from '../options.js';
import { count, table } from '../output/format.js';
import { reporter } from '../output/reporter.js';
import { print, printJson, say } from '../output/terminal.js';

const ROWS_SHOWN = 5;

export const data = new Command('data')
  .summary('show how a data file is read')
  .description(
    'Shows how a data file is read. `--set` takes the keys of a data source, such as ' +
      '`fields.gold=solution`. With `--json`, each row is a line with `id`, `problem`, `gold` and the ' +
      'number of `images`.',
  )
  .argument('<file>', 'a file, a folder, a quoted pattern or an https URL')
  .addOption(setOption)
  .addOption(jsonOption)
  .action(async (path, { set, json }) => {
    const source = parseSection(
      sourceSchema,
      overlay({ path }, ...set.map((text) => flagLayer(text).settings)),
    );
    const loaded = await loadProblems(source, reporter);
    const unused = await unusedColumnWarnings(loaded.rows, sourceName(source), (problem) =>
      [
        ...chatContextOf(problem).before.map(({ content }) => content),
        textOf(problem),
        withOptions(problem),
      ].join('\n'),
    );
    for (const warning of [...loaded.warnings, ...unused]) say(`warning: ${warning}`);
    if (!json) return printPreview(loaded);
    for (const { problem, gold } of loaded.rows) {
      printJson({
        id: problem.id,
        problem: textOf(problem),
        gold: gold.answer,
        images: problem.images?.length ?? 0,
      });
    }
  });

function textOf(problem: Problem): string {
  return [...passagesOf(problem), problem.text].join('\n\n');
}

function printPreview({ rows, layout }: DataSet): void {
  const shown: (string | null)[][] = [];
  let withGold = 0;
  for (const { problem, gold } of rows) {
    if (shown.length < ROWS_SHOWN) shown.push([problem.id, textOf(problem), gold.answer]);
    if (gold.answer !== null) withGold++;
  }
  const format = [layout.format, layout.encoding].filter(Boolean).join(', ');
  print(`${count(rows.length)} problems, ${count(withGold)} with gold (${format})\n`);

  const parts = ['id', 'problem', 'gold', 'options', 'distractors', 'images', 'withheld'] as const;
  const columns = parts.map((part) => [part, [layout[part]].flat().join(', ') || null]);
  print(`${table(['part', 'columns'], columns)}\n`);
  print(table(['id', 'problem', 'gold'], shown, 80));
}
