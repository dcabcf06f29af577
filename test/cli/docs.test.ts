import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createProgram } from '../../cli/program.js';
import { packageFile } from '../../system/installation.js';

function synopsisOf(command) {
  const operands = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? '...' : ''}`;
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  return [command.name(), ...operands, ...command.options.map(({ long }) => long)].join(' ');
}

test('docs/commands.md lists exactly the commands, arguments and flags that there are', async () => {
  const page = readFileSync(packageFile('docs', 'commands.md'), 'utf8');
  const documented = [...page.matchAll(/^\| `([^`]+)`/gm)].map(([, synopsis]) => synopsis);
  expect(documented.toSorted()).toEqual((await createProgram()).commands.map(synopsisOf).toSorted());
});
