//! One route of the API. Its handler and its entry in the OpenAPI document come from one
//! declaration, so neither can be without the other.

use std::sync::Arc;

use axum::{
    handler::Handler,
    middleware::from_fn_with_state,
    routing::{self, MethodRouter},
};
use clap::{Arg, ArgAction};
use utoipa::{
    PartialSchema,
    openapi::{
        ArrayBuilder, Content, HttpMethod, ObjectBuilder, RefOr, Required, ResponseBuilder, Schema,
        SecurityRequirement, Type,
        path::{Operation, OperationBuilder, Parameter, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
    },
};

use crate::{
    app::App,
    guard,
    reply::{FailureBody, JSON},
};

/// The name of the document's one security scheme.
pub const TOKEN_SCHEME: &str = "token";

/// Who may use a route.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Anyone.
    Open,
    /// Whoever has the token, if there is one.
    Read,
    /// The same, unless the server is read-only.
    Write,
    /// The same, but the handler checks the token, since the body may hold it.
    WriteWithKey,
}

pub struct Route {
    pub path: &'static str,
    pub method: HttpMethod,
    access: Access,
    handler: MethodRouter<Arc<App>>,
    operation: OperationBuilder,
    answer: ResponseBuilder,
}

impl Route {
    pub fn get<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<App>>) -> Self {
        Self::new(path, HttpMethod::Get, Access::Read, routing::get(handler))
    }

    pub fn post<T: 'static>(path: &'static str, handler: impl Handler<T, Arc<App>>) -> Self {
        Self::new(path, HttpMethod::Post, Access::Write, routing::post(handler))
    }

    fn new(
        path: &'static str,
        method: HttpMethod,
        access: Access,
        handler: MethodRouter<Arc<App>>,
    ) -> Self {
        let answer = ResponseBuilder::new().description("Success");
        Self { path, method, access, handler, operation: OperationBuilder::new(), answer }
    }

    /// Who may use it. By default a `GET` is a read, and a `POST` a write.
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Its name in generated clients, and what it does.
    pub fn named(self, id: &str, summary: &str) -> Self {
        Self { operation: self.operation.operation_id(Some(id)).summary(Some(summary)), ..self }
    }

    /// Its query string, which has these flags.
    pub fn query<T: clap::Args>(self) -> Self {
        let command = T::augment_args(clap::Command::new(""));
        let parameters = command.get_arguments().filter_map(parameter);
        Self { operation: self.operation.parameters(Some(parameters)), ..self }
    }

    /// Its JSON body.
    pub fn takes<T: PartialSchema>(self) -> Self {
        let body = RequestBodyBuilder::new().required(Some(Required::True));
        let body = body.content(JSON, Content::new(Some(T::schema())));
        Self { operation: self.operation.request_body(Some(body.build())), ..self }
    }

    /// Its JSON answer.
    pub fn gives<T: PartialSchema>(self) -> Self {
        Self { answer: self.answer.content(JSON, Content::new(Some(T::schema()))), ..self }
    }

    /// An answer that it can give as text of this media type.
    pub fn gives_text(self, kind: &str) -> Self {
        Self { answer: self.answer.content(kind, Content::new(Some(String::schema()))), ..self }
    }

    /// Its handler behind the guards that it needs, and its entry in the document.
    pub fn finish(self, app: &Arc<App>) -> (MethodRouter<Arc<App>>, Operation) {
        let Self { access, mut handler, mut operation, answer, .. } = self;
        if matches!(access, Access::Write | Access::WriteWithKey) {
            handler = handler.route_layer(from_fn_with_state(app.clone(), guard::writable));
        }
        if matches!(access, Access::Read | Access::Write) {
            handler = handler.route_layer(from_fn_with_state(app.clone(), guard::token));
        }
        if access != Access::Open {
            operation = operation.security(SecurityRequirement::new(TOKEN_SCHEME, [""; 0]));
            let failure = ResponseBuilder::new()
                .description("A failure. After a 503, the same request may succeed")
                .content(JSON, Content::new(Some(FailureBody::schema())));
            operation = operation.response("default", failure.build());
        }
        (handler, operation.response("200", answer.build()).build())
    }
}

/// A flag as a parameter of the query string.
fn parameter(flag: &Arg) -> Option<Parameter> {
    let takes_values = flag.get_action().takes_values();
    let mut value = ObjectBuilder::new().schema_type(Type::Boolean);
    if takes_values {
        let choices = flag.get_possible_values();
        let names = choices.iter().map(|choice| choice.get_name());
        value = value.schema_type(Type::String).enum_values((!choices.is_empty()).then_some(names));
    }
    let schema: RefOr<Schema> = match flag.get_action() {
        ArgAction::Append => ArrayBuilder::new().items(value).into(),
        _ => value.into(),
    };
    let parameter = ParameterBuilder::new()
        .name(flag.get_long()?)
        .parameter_in(ParameterIn::Query)
        .required(if flag.is_required_set() { Required::True } else { Required::False })
        .description(flag.get_help().map(ToString::to_string))
        .schema(Some(schema));
    Some(parameter.build())
}
