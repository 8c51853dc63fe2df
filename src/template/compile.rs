//! Compiles each template once, for all hosts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use minijinja::machinery::ast::Stmt;
use minijinja::machinery::{parse, parse_expr};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, Expression, Template, UndefinedBehavior};
use parking_lot::RwLock;

use super::rewrite::{Need, Rewriter};
use super::{filters, literals, lookups, methods, operators, trail};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::yaml::boolean;

/// Where a text stands, which decides how it is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Form {
    /// A string in a playbook or a variables file.
    Inline,
    /// A condition, which has no braces.
    Bare,
    File {
        trim_blocks: bool,
        lstrip_blocks: bool,
    },
}

pub enum Code {
    Expression(Expression<'static, 'static>),
    Template(Template<'static, 'static>),
}

pub struct Compiled {
    pub code: Code,
    pub needs: Vec<(Need, usize)>,
    pub mutates: bool,
    /// The final newline that parsing took off and the output must get back.
    pub final_newlines: usize,
}

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_debug(false);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_unknown_method_callback(methods::call);
    environment.set_loader(load_included);
    operators::install(&mut environment);
    filters::install(&mut environment);
    lookups::install(&mut environment);
    environment
});

type Cache = HashMap<Form, HashMap<Box<str>, Arc<Compiled>>>;
static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

pub fn compile(text: &str, form: Form) -> Result<Arc<Compiled>, minijinja::Error> {
    if let Some(compiled) = CACHE.read().get(&form).and_then(|known| known.get(text)) {
        return Ok(compiled.clone());
    }
    let (Rewriter { output, needs, mutates, .. }, is_expression) = rewrite(text, form)?;
    // Only the project's own text is compiled, and each text once, so what is leaked stays small.
    let output: &'static str = output.leak();
    let code = match is_expression {
        true => Code::Expression(ENVIRONMENT.compile_expression(output)?),
        false => Code::Template(ENVIRONMENT.template_from_str(output)?),
    };
    let final_newlines = text.bytes().rev().filter(|&byte| byte != b'\r').take_while(|&byte| byte == b'\n').count();
    let compiled = Arc::new(Compiled { code, needs, mutates, final_newlines });
    CACHE.write().entry(form).or_default().insert(text.into(), compiled.clone());
    Ok(compiled)
}

/// The text in minijinja's terms, and whether it is one expression.
fn rewrite(text: &str, form: Form) -> Result<(Rewriter, bool), minijinja::Error> {
    let mut syntax = SyntaxConfig::builder();
    let text = match form {
        Form::Bare => {
            let text = literals::without_braces(text);
            let tree = parse_expr(&text)?;
            return Ok((Rewriter::write(true, |rewriter| rewriter.output = rewriter.expression(&tree)), true));
        }
        Form::Inline => {
            syntax.trim_blocks(true);
            literals::protect_backslashes(text)
        }
        Form::File { trim_blocks, lstrip_blocks } => {
            syntax.trim_blocks(trim_blocks).lstrip_blocks(lstrip_blocks);
            text.into()
        }
    };
    let text = literals::with_plain_blanks(&text.replace("\r\n", "\n"));
    let (body, syntax) = apply_header(&text, syntax.build()?).map_err(trail::fail)?;
    let tree = parse(body, "", syntax)?;
    if let (Form::Inline, Stmt::Template(template)) = (form, &tree)
        && let [Stmt::EmitExpr(lone)] = &template.children[..]
    {
        return Ok((Rewriter::write(false, |rewriter| rewriter.output = rewriter.expression(&lone.expr)), true));
    }
    let mut rewriter = Rewriter::write(false, |rewriter| rewriter.statement(&tree));
    if body.len() < text.len() {
        // This stands for the header, so that errors keep their line numbers.
        rewriter.output.insert_str(0, "{#\n#}");
    }
    Ok((rewriter, false))
}

/// Takes the settings from a `#jinja2:` first line, and returns what follows it.
fn apply_header(text: &str, syntax: SyntaxConfig) -> Result<(&str, SyntaxConfig)> {
    let Some((header, body)) = text.strip_prefix("#jinja2:").and_then(|rest| rest.split_once('\n')) else {
        return Ok((text, syntax));
    };
    let owned = |(start, end): (&str, &str)| [start.to_owned(), end.to_owned()];
    let [mut block, mut variable, mut comment] =
        [syntax.block_delimiters(), syntax.variable_delimiters(), syntax.comment_delimiters()].map(owned);
    let mut builder = syntax.to_builder();
    for setting in header.split(',').filter(|setting| !setting.trim().is_empty()) {
        let (name, value) = setting.split_once(':').unwrap_or((setting, ""));
        let value = value.trim().trim_matches(['"', '\'']).to_owned();
        let flag = boolean(&value.as_str().into()).ok_or_else(|| format!("`{}` must be True or False", name.trim()));
        match name.trim() {
            "trim_blocks" => _ = builder.trim_blocks(flag?),
            "lstrip_blocks" => _ = builder.lstrip_blocks(flag?),
            "keep_trailing_newline" => _ = builder.keep_trailing_newline(flag?),
            "line_statement_prefix" => _ = builder.line_statement_prefix(value),
            "line_comment_prefix" => _ = builder.line_comment_prefix(value),
            "block_start_string" => block[0] = value,
            "block_end_string" => block[1] = value,
            "variable_start_string" => variable[0] = value,
            "variable_end_string" => variable[1] = value,
            "comment_start_string" => comment[0] = value,
            "comment_end_string" => comment[1] = value,
            other => crate::bail!("`{other}` is not a setting of the `#jinja2:` line"),
        }
    }
    let ([block_start, block_end], [variable_start, variable_end], [open, close]) = (block, variable, comment);
    builder.block_delimiters(block_start, block_end).variable_delimiters(variable_start, variable_end);
    let syntax = builder.comment_delimiters(open, close).build().map_err(|error| Error::new(error.to_string()))?;
    Ok((body, syntax))
}

fn load_included(name: &str) -> Result<Option<String>, minijinja::Error> {
    let path = Path::new(name);
    if !path.is_file() {
        return Ok(None);
    }
    let source = Source::read_content(path).map_err(|error| trail::fail(Error::unreadable(path, error)))?;
    match rewrite(&source.text, Form::File { trim_blocks: true, lstrip_blocks: false }) {
        Ok((rewriter, _)) => Ok(Some(rewriter.output)),
        Err(error) => Err(trail::fail(explain(&error).at(&source.line(error.line().unwrap_or(1))))),
    }
}

/// minijinja's error in our terms.
pub fn explain(error: &minijinja::Error) -> Error {
    if let Some(inner) = std::error::Error::source(error).and_then(|inner| inner.downcast_ref::<minijinja::Error>()) {
        let explained = explain(inner);
        return match inner.name().and_then(|name| Source::read(Path::new(name)).ok()) {
            Some(included) => explained.at(&included.line(inner.line().unwrap_or(1))),
            None => explained,
        };
    }
    match (error.kind(), error.detail()) {
        (ErrorKind::UndefinedError, _) => trail::blame_undefined(),
        (ErrorKind::SyntaxError, Some(detail)) => Error::new(format!("invalid template: {detail}")),
        (_, Some(detail)) => Error::new(detail),
        (kind, None) => Error::new(kind.to_string()),
    }
}
