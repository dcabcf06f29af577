/** Writes the reference of commands from the program's own help. */
import { expect, test } from 'vitest';
import { createProgram } from '../../cli/program.js';
import { expectPage, PAGES, read, withSection } from './pages.js';

const program = await createProgram();
const help = program.createHelp();

const lineOf = (option) => `- \`${option.flags}\`: ${help.optionDescription(option)}`;

const lines = program.commands.flatMap(({ options }) => options.map(lineOf));
const isShared = (line) => lines.filter((other) => other === line).length >= 3;

function sectionOf(command) {
  const operands = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? '...' : ''}`;
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  const shared = command.options.filter((option) => isShared(lineOf(option))).map(({ long }) => `[${long}]`);
  const own = command.options.map(lineOf).filter((line) => !isShared(line));
  const usage = ['cohort', command.name(), ...operands, ...shared].join(' ');
  return [`### ${command.name()}`, `\`${usage}\``, command.description(), own.join('\n')].join('\n\n');
}

test('the reference has every command and flag', () => {
  const groups = [...new Set(program.commands.map((command) => command.helpGroup()))];
  const sections = groups.flatMap((group) => [
    `## ${group.replace(':', '')}`,
    ...program.commands.filter((command) => command.helpGroup() === group).map(sectionOf),
  ]);
  const shared = [...new Set(lines.filter(isShared))].join('\n');
  const text = ['Several commands take these flags:', shared, ...sections].join('\n\n');
  return expectPage('docs/commands.md', withSection('docs/commands.md', 'commands', '## JSON output', text));
});

test.each(PAGES)('%s names only commands and flags that exist', (page) => {
  for (const [text, name, rest] of read(page).matchAll(/`(?:npx )?cohort ([a-z]+)([^`]*)`/g)) {
    const command = program.commands.find((candidate) => candidate.name() === name);
    expect(command, text).toBeDefined();
    const flags = [...command.options, ...program.options].map(({ long }) => long);
    expect(flags, text).toEqual(expect.arrayContaining(rest.match(/--[a-z-]+/g) ?? []));
  }
});
