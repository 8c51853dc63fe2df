//! Writes a parsed template out again, with calls to [`super::operators`] wherever minijinja differs from Jinja2.
//!
//! The result has the original's line numbers, uses the default delimiters, and has no white space left to control.

use minijinja::Value;
use minijinja::machinery::ast::{BinOpKind, Call, CallArg, CompareOpKind, Expr, Macro, Stmt, UnaryOpKind};
use minijinja::value::ValueKind;

use super::changeable::MUTATORS;
use crate::yaml::is_template;

/// A name that a template needs someone to provide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Filter(String),
    Test(String),
    Lookup(String),
}

#[derive(Default)]
pub struct Rewriter {
    pub output: String,
    /// Each with its line.
    pub needs: Vec<(Need, usize)>,
    /// Some list or mapping is changed in place, so all of them must be changeable.
    pub mutates: bool,
    /// The text is a condition, in whose strings older playbooks write templates.
    is_condition: bool,
    lines_written: usize,
}

/// `ansible.builtin.bool` is `bool`; names from other collections are kept apart from those by their own prefix.
pub fn short_name(name: &str) -> &str {
    let prefixes =
        ["ansible.builtin.", "ansible.legacy.", "community.general.", "ansible.utils.", "ansible.netcommon."];
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r"))
}

fn constant(value: &Value) -> String {
    match value.as_str() {
        Some(text) => quoted(text),
        None if value.kind() == ValueKind::None => "none".into(),
        None => value.to_string(),
    }
}

/// How the user spelled a chain of attributes, for saying that it is undefined.
fn spelling(expr: &Expr<'_>) -> String {
    match expr {
        Expr::Var(var) => var.id.into(),
        Expr::GetAttr(get) => format!("{}.{}", spelling(&get.expr), get.name),
        Expr::GetItem(get) => match &get.subscript_expr {
            Expr::Const(key) if key.value.as_str().is_some() => format!("{}['{}']", spelling(&get.expr), key.value),
            key => format!("{}[{}]", spelling(&get.expr), spelling(key)),
        },
        Expr::Const(constant) => constant.value.to_string(),
        _ => "(...)".into(),
    }
}

/// What is assigned to.
fn target(expr: &Expr<'_>) -> String {
    match expr {
        Expr::List(list) => format!("({},)", list.items.iter().map(target).collect::<Vec<_>>().join(", ")),
        Expr::Tuple(tuple) => format!("({},)", tuple.items.iter().map(target).collect::<Vec<_>>().join(", ")),
        other => spelling(other),
    }
}

impl Rewriter {
    fn tag(&mut self, content: &str) {
        self.output.extend(["{% ", content, " %}"]);
    }

    /// Starts again on a template that turned out to change lists or mappings, knowing so from its first line.
    pub fn write(is_condition: bool, write: impl Fn(&mut Rewriter)) -> Rewriter {
        let mut rewriter = Rewriter { is_condition, ..Rewriter::default() };
        write(&mut rewriter);
        if rewriter.mutates {
            rewriter = Rewriter { is_condition, mutates: true, ..Rewriter::default() };
            write(&mut rewriter);
        }
        rewriter
    }

    fn changeable(&self) -> &'static str {
        if self.mutates { "|_changeable" } else { "" }
    }

    fn reach_line(&mut self, line: usize) {
        let missing = line.saturating_sub(self.lines_written + 1);
        if missing > 0 {
            self.output.extend(["{#", &"\n".repeat(missing), "#}"]);
            self.lines_written += missing;
        }
    }

    fn enclose(&mut self, opening: &str, body: &[Stmt<'_>], otherwise: &[Stmt<'_>], closing: &str) {
        self.tag(opening);
        body.iter().for_each(|statement| self.statement(statement));
        if !otherwise.is_empty() {
            self.tag("else");
            otherwise.iter().for_each(|statement| self.statement(statement));
        }
        self.tag(closing);
    }

    /// The expression of a statement, which errors will place on the expression's line.
    fn placed(&mut self, expr: &Expr<'_>) -> String {
        self.reach_line(expr.span().start_line.into());
        self.expression(expr)
    }

    pub fn statement(&mut self, statement: &Stmt<'_>) {
        let tag = match statement {
            Stmt::Template(template) => return template.children.iter().for_each(|child| self.statement(child)),
            Stmt::EmitRaw(raw) => return self.output.extend(["{{ ", &quoted(raw.raw), " }}"]),
            Stmt::EmitExpr(emit) => {
                let value = self.placed(&emit.expr);
                return self.output.extend(["{{ ", &value, "|_print }}"]);
            }
            Stmt::ForLoop(each) => {
                let mut opening = format!("for {} in {}", target(&each.target), self.placed(&each.iter));
                opening.extend(each.filter_expr.iter().map(|test| format!(" if {}", self.expression(test))));
                opening.extend(each.recursive.then_some(" recursive"));
                return self.enclose(&opening, &each.body, &each.else_body, "endfor");
            }
            Stmt::IfCond(branch) => {
                let opening = format!("if {}", self.placed(&branch.expr));
                return self.enclose(&opening, &branch.true_body, &branch.false_body, "endif");
            }
            Stmt::WithBlock(with) => {
                let assign =
                    |(name, value): &(Expr<'_>, Expr<'_>)| format!("{} = {}", target(name), self.placed(value));
                let opening = format!("with {}", with.assignments.iter().map(assign).collect::<Vec<_>>().join(", "));
                return self.enclose(&opening, &with.body, &[], "endwith");
            }
            Stmt::SetBlock(set) => {
                let filter = set.filter.as_ref().map(|filter| format!(" | {}", self.filter_chain(filter)));
                let opening = format!("set {}{}", target(&set.target), filter.unwrap_or_default());
                return self.enclose(&opening, &set.body, &[], "endset");
            }
            Stmt::AutoEscape(block) => {
                let opening = format!("autoescape {}", self.placed(&block.enabled));
                return self.enclose(&opening, &block.body, &[], "endautoescape");
            }
            Stmt::FilterBlock(block) => {
                let opening = format!("filter {}", self.filter_chain(&block.filter));
                return self.enclose(&opening, &block.body, &[], "endfilter");
            }
            Stmt::Block(block) => return self.enclose(&format!("block {}", block.name), &block.body, &[], "endblock"),
            Stmt::Macro(definition) => {
                let opening = format!("macro {}({})", definition.name, self.signature(definition));
                return self.enclose(&opening, &definition.body, &[], "endmacro");
            }
            Stmt::CallBlock(block) => {
                let opening = format!("call({}) {}", self.signature(&block.macro_decl), self.call(&block.call));
                return self.enclose(&opening, &block.macro_decl.body, &[], "endcall");
            }
            Stmt::Set(set) => format!("set {} = {}{}", target(&set.target), self.placed(&set.expr), self.changeable()),
            Stmt::Import(import) => format!("import {}|_locate as {}", self.placed(&import.expr), target(&import.name)),
            Stmt::FromImport(import) => {
                let names = import
                    .names
                    .iter()
                    .map(|(name, alias)| format!("{} as {}", target(name), target(alias.as_ref().unwrap_or(name))));
                format!("from {}|_locate import {}", self.placed(&import.expr), names.collect::<Vec<_>>().join(", "))
            }
            Stmt::Extends(extends) => format!("extends {}|_locate", self.placed(&extends.name)),
            Stmt::Include(include) => {
                let optional = if include.ignore_missing { " ignore missing" } else { "" };
                format!("include {}|_locate{optional}", self.placed(&include.name))
            }
            Stmt::Continue(_) => "continue".into(),
            Stmt::Break(_) => "break".into(),
            Stmt::Do(action) => format!("do {}", self.call(&action.call)),
        };
        self.tag(&tag);
    }

    fn signature(&mut self, definition: &Macro<'_>) -> String {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        let parameters = definition.args.iter().enumerate().map(|(index, name)| match index.checked_sub(required) {
            Some(default) => format!("{}={}", target(name), self.expression(&definition.defaults[default])),
            None => target(name),
        });
        parameters.collect::<Vec<_>>().join(", ")
    }

    fn list(&mut self, items: &[Expr<'_>]) -> String {
        items.iter().map(|item| self.expression(item) + ",").collect()
    }

    fn arguments(&mut self, arguments: &[CallArg<'_>]) -> String {
        let written = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => self.expression(value),
            CallArg::Kwarg(name, value) => format!("{name}={}", self.expression(value)),
            CallArg::PosSplat(value) => format!("*{}", self.expression(value)),
            CallArg::KwargSplat(value) => format!("**{}", self.expression(value)),
        });
        written.collect::<Vec<_>>().join(", ")
    }

    fn call(&mut self, call: &Call<'_>) -> String {
        let callee = match &call.expr {
            Expr::Var(function) if matches!(function.id, "lookup" | "query" | "q") => {
                if let Some(CallArg::Pos(Expr::Const(name))) = call.args.first() {
                    self.needs.push((Need::Lookup(name.value.to_string()), call.expr.span().start_line.into()));
                }
                // A lookup's terms may hold templates too.
                let was_condition = std::mem::replace(&mut self.is_condition, true);
                let arguments = self.arguments(&call.args);
                self.is_condition = was_condition;
                return format!("{}({arguments})", function.id);
            }
            Expr::GetAttr(method) => {
                self.mutates |= MUTATORS.contains(&method.name);
                match &method.expr {
                    Expr::Var(receiver) => format!("{}.{}", receiver.id, method.name),
                    receiver => format!("({}).{}", self.expression(receiver), method.name),
                }
            }
            other => self.expression(other),
        };
        format!("{callee}({})", self.arguments(&call.args))
    }

    /// A filter with all that feeds it. In a filter block the first one has no input.
    fn filter_chain(&mut self, expr: &Expr<'_>) -> String {
        let Expr::Filter(filter) = expr else { return self.expression(expr) };
        let name: String = short_name(filter.name).split_whitespace().collect();
        self.needs.push((Need::Filter(name.clone()), expr.span().start_line.into()));
        let input = filter.expr.as_ref().map(|input| self.filter_chain(input));
        let takes_undefined = matches!(name.as_str(), "default" | "d" | "mandatory" | "type_debug");
        let input = input.map(|input| input + if takes_undefined { "|" } else { "|_defined|" });
        format!("{}{name}({})", input.unwrap_or_default(), self.arguments(&filter.args))
    }

    fn optional(&mut self, expr: &Option<Expr<'_>>) -> String {
        expr.as_ref().map(|expr| self.expression(expr)).unwrap_or_default()
    }

    /// The result can stand anywhere without further brackets.
    pub fn expression(&mut self, expr: &Expr<'_>) -> String {
        match expr {
            Expr::Var(var) => var.id.into(),
            Expr::Const(literal)
                if self.is_condition
                    && literal.value.as_str().is_some_and(|text| is_template(text) && text.contains("}}")) =>
            {
                format!("({}|_embedded)", constant(&literal.value))
            }
            Expr::Const(literal) => constant(&literal.value),
            Expr::Slice(slice) => {
                let [start, stop, step] = [&slice.start, &slice.stop, &slice.step].map(|bound| self.optional(bound));
                let step = if step.is_empty() { step } else { format!(":{step}") };
                format!("({})[{start}:{stop}{step}]", self.expression(&slice.expr))
            }
            Expr::UnaryOp(unary) => {
                let operator = if matches!(unary.op, UnaryOpKind::Not) { "not " } else { "-" };
                format!("({operator}{})", self.expression(&unary.expr))
            }
            Expr::BinOp(binary) => {
                let (left, right) = (self.expression(&binary.left), self.expression(&binary.right));
                binary_operation(&binary.op, &left, &right)
            }
            Expr::Compare(chain) => {
                let mut left = self.expression(&chain.expr);
                let links = chain.ops.iter().map(|link| {
                    let right = self.expression(&link.expr);
                    comparison(&link.op, &std::mem::replace(&mut left, right.clone()), &right)
                });
                format!("({})", links.collect::<Vec<_>>().join(" and "))
            }
            Expr::IfExpr(choice) => {
                let otherwise = choice.false_expr.as_ref().map_or("\"\"".into(), |value| self.expression(value));
                format!(
                    "({} if {} else {otherwise})",
                    self.expression(&choice.true_expr),
                    self.expression(&choice.test_expr)
                )
            }
            Expr::Filter(_) => format!("({})", self.filter_chain(expr)),
            Expr::Test(test) => {
                let name = short_name(test.name);
                self.needs.push((Need::Test(name.into()), expr.span().start_line.into()));
                let guard = if matches!(name, "defined" | "undefined") { "" } else { "|_defined" };
                format!("({}{guard} is {name}({}))", self.expression(&test.expr), self.arguments(&test.args))
            }
            Expr::GetAttr(get) => {
                format!("({}|_item({}, {}))", self.expression(&get.expr), quoted(get.name), quoted(&spelling(expr)))
            }
            Expr::GetItem(get) => {
                let (owner, key) = (self.expression(&get.expr), self.expression(&get.subscript_expr));
                format!("({owner}|_item({key}, {}))", quoted(&spelling(expr)))
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => format!("([{}]{})", self.list(&list.items), self.changeable()),
            Expr::Tuple(tuple) => format!("({})", self.list(&tuple.items)),
            Expr::Map(map) => {
                let entry = |(key, value)| format!("{}: {},", self.expression(key), self.expression(value));
                let entries: String = map.keys.iter().zip(&map.values).map(entry).collect();
                format!("({{{entries} }}{})", self.changeable())
            }
        }
    }
}

fn comparison(operator: &CompareOpKind, left: &str, right: &str) -> String {
    let ordered = |sign: &str| format!("({left}|_order({right}) {sign} 0)");
    match operator {
        CompareOpKind::Eq => format!("({left} == {right})"),
        CompareOpKind::Ne => format!("({left} != {right})"),
        CompareOpKind::Lt => ordered("<"),
        CompareOpKind::Lte => ordered("<="),
        CompareOpKind::Gt => ordered(">"),
        CompareOpKind::Gte => ordered(">="),
        CompareOpKind::In => format!("({left} in {right})"),
        CompareOpKind::NotIn => format!("({left} not in {right})"),
    }
}

fn binary_operation(operator: &BinOpKind, left: &str, right: &str) -> String {
    let compared = |operator| comparison(&operator, left, right);
    let infix = |sign: &str| format!("({left} {sign} {right})");
    let arithmetic = |sign: &str| format!("(({left}|_defined) {sign} ({right}|_defined))");
    match operator {
        BinOpKind::Eq => compared(CompareOpKind::Eq),
        BinOpKind::Ne => compared(CompareOpKind::Ne),
        BinOpKind::Lt => compared(CompareOpKind::Lt),
        BinOpKind::Lte => compared(CompareOpKind::Lte),
        BinOpKind::Gt => compared(CompareOpKind::Gt),
        BinOpKind::Gte => compared(CompareOpKind::Gte),
        BinOpKind::In => compared(CompareOpKind::In),
        BinOpKind::ScAnd => infix("and"),
        BinOpKind::ScOr => infix("or"),
        BinOpKind::Concat => infix("~"),
        BinOpKind::Add => format!("({left}|_add({right}))"),
        BinOpKind::Rem => format!("({left}|_modulo({right}))"),
        BinOpKind::Sub => format!("({left}|_subtract({right}))"),
        BinOpKind::Mul => arithmetic("*"),
        BinOpKind::Div => arithmetic("/"),
        BinOpKind::FloorDiv => arithmetic("//"),
        BinOpKind::Pow => arithmetic("**"),
    }
}
