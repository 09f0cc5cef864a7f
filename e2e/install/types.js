import ts from 'typescript'

/**
 * The type errors in `files` and in Tidewire's own declarations, as text. Other libraries' declarations are read
 * but not checked.
 */
export function typeErrors(dir, files, compilerOptions) {
  const json = { strict: true, noEmit: true, target: 'es2022', skipLibCheck: false, ...compilerOptions }
  const { options, errors } = ts.convertCompilerOptionsFromJson(json, dir)
  const host = { ...ts.createCompilerHost(options), getCurrentDirectory: () => dir }
  const program = ts.createProgram(files, options, host)
  const isOurs = ({ fileName }) => !/node_modules\/(?!@?tidewire\/)/.test(fileName)
  const inFiles = program
    .getSourceFiles()
    .filter(isOurs)
    .flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)])
  return ts.formatDiagnostics([...errors, ...program.getOptionsDiagnostics(), ...inFiles], host)
}
