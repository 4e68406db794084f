//! The body of an `async fn` is checked and compiled again in each crate that awaits it. A boxed
//! future is compiled once, and an edit to it leaves the other crates' code as it was.

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{
    ImplItem, ImplItemFn, ItemImpl, Lifetime, ParenthesizedGenericArguments, ReturnType, Type,
    TypeReference, Visibility, parse_macro_input, parse_quote,
    visit_mut::{self, VisitMut},
};

/// Makes each `pub async fn` of an `impl` block return a boxed future, unless it is generic.
#[proc_macro_attribute]
pub fn boxed(_: TokenStream, block: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(block as ItemImpl);
    for item in &mut block.items {
        if let ImplItem::Fn(method) = item
            && matches!(method.vis, Visibility::Public(_))
            && method.sig.asyncness.is_some()
            && method.sig.generics.params.is_empty()
        {
            box_future(method);
        }
    }
    block.into_token_stream().into()
}

fn box_future(method: &mut ImplItemFn) {
    let mut signature = method.sig.clone();
    let mut borrows = Borrows { is_generic: false };
    signature.inputs.iter_mut().for_each(|input| borrows.visit_fn_arg_mut(input));
    if borrows.is_generic {
        return;
    }
    let output: Type = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, output) => (**output).clone(),
    };
    signature.asyncness = None;
    signature.generics = parse_quote!(<'future>);
    signature.output = parse_quote!(
        -> ::std::pin::Pin<Box<dyn Future<Output = #output> + Send + 'future>>
    );
    let body = &method.block.stmts;
    // The `if` gives the body its return type, which `?` and coercions need.
    method.block = parse_quote!({
        Box::pin(async move {
            if let Some(never) = None::<#output> {
                return never;
            }
            #(#body)*
        })
    });
    method.sig = signature;
}

/// Gives every elided lifetime the name `'future`.
struct Borrows {
    is_generic: bool,
}

impl VisitMut for Borrows {
    fn visit_receiver_mut(&mut self, receiver: &mut syn::Receiver) {
        if let syn::ReceiverKind::Reference(_, lifetime, _) = &mut receiver.kind {
            *lifetime = Some(parse_quote!('future));
        }
        visit_mut::visit_receiver_mut(self, receiver);
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert(parse_quote!('future));
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = parse_quote!('future);
        }
    }

    fn visit_type_impl_trait_mut(&mut self, _: &mut syn::TypeImplTrait) {
        self.is_generic = true;
    }

    /// What a callback borrows is its own affair.
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {
    }
}
