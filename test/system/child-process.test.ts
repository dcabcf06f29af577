import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { compiled } from '../support/script.js';

/** The child starts a grandchild. Both inherit the parent's stdout, so that pipe closes only when all three are gone. */
function startFamily(childScript, parentScript) {
  const program = `
    import { Child } from './system/child-process.js';
    const child = new Child('/bin/sh', ['-c', '${childScript}'], { stdio: 'inherit' });
    ${parentScript}`;
  return spawn(process.execPath, ['--input-type=module', '-e', compiled(program)]);
}

test.each([
  ['the parent is killed', 'sleep 600 & wait', "process.kill(process.pid, 'SIGKILL')", [null, 'SIGKILL']],
  ['the parent ends without waiting', 'sleep 600 & wait', 'child.keepParentAlive(false)', [0, null]],
  ['it is killed', 'sleep 600 & wait', 'await child.kill()', [0, null]],
  ['the child exits', 'sleep 600 &', '', [0, null]],
])('no process of the group is left when %s', async (_, childScript, parentScript, ending) => {
  const parent = startFamily(childScript, parentScript);
  parent.stdout.resume();
  expect(await once(parent, 'close')).toEqual(ending);
});
